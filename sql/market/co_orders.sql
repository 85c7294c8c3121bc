-- Grain: two restaurants that several people both order from. `share` is the cosine of their customers.
WITH regulars AS (
    SELECT vantage, user_id, restaurant_id
    FROM seen_orders
    WHERE is_delivered AND user_id IS NOT NULL
    GROUP BY vantage, user_id, restaurant_id
    -- Pairs grow with the square of a user's restaurants, so only their latest count.
    QUALIFY row_number() OVER (PARTITION BY vantage, user_id ORDER BY max(ordered_at) DESC, restaurant_id) <= 20
),

sizes AS (
    SELECT vantage, restaurant_id, count(*) AS people FROM regulars GROUP BY vantage, restaurant_id
),

pairs AS (
    SELECT a.vantage, a.restaurant_id, b.restaurant_id AS other_id, count(*) AS people
    FROM regulars AS a
    INNER JOIN regulars AS b ON a.vantage = b.vantage AND a.user_id = b.user_id AND a.restaurant_id <> b.restaurant_id
    GROUP BY a.vantage, a.restaurant_id, b.restaurant_id
    HAVING count(*) >= $min_people
)

SELECT p.vantage, p.restaurant_id, p.other_id, (p.people / sqrt((a.people + 10) * (b.people + 10)))::FLOAT AS share
FROM pairs AS p
INNER JOIN sizes AS a ON p.vantage = a.vantage AND p.restaurant_id = a.restaurant_id
INNER JOIN sizes AS b ON p.vantage = b.vantage AND p.other_id = b.restaurant_id
QUALIFY row_number() OVER (PARTITION BY p.vantage, p.restaurant_id ORDER BY share DESC, p.other_id) <= 100
