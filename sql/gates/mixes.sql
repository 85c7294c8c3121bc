-- Grain: a log, city, day and measure: a share that should hold steady from day to day, as `hits` out of `trials`.
WITH by_restaurant AS (
    SELECT
        city, day, count(*) AS people, sum(cancelled) AS cancelled, sum(guest) AS guests, sum(unplaced) AS unplaced,
        sum(far) AS far
    FROM customer_days
    GROUP BY city, day, restaurant_id
),

days AS (
    SELECT
        city, day, sum(people) AS people, max(people) AS top_restaurant, sum(cancelled) AS cancelled,
        sum(guests) AS guests, sum(unplaced) AS unplaced, sum(far) AS far
    FROM by_restaurant
    GROUP BY city, day
),

row_statuses AS (
    SELECT 'orders' AS log, city, day, row_status, n FROM row_statuses_of_orders
    UNION ALL
    SELECT 'impressions', city, day, row_status, n FROM row_statuses_of_impressions WHERE NOT is_undated
)

SELECT 'orders' AS log, city, day, 'cancelled' AS measure, cancelled::BIGINT AS hits, people::BIGINT AS trials FROM days
UNION ALL
SELECT 'orders', city, day, 'guests', guests::BIGINT, people::BIGINT FROM days
UNION ALL
SELECT 'orders', city, day, 'unplaced', unplaced::BIGINT, people::BIGINT FROM days
UNION ALL
SELECT 'orders', city, day, 'far', far::BIGINT, people::BIGINT FROM days
UNION ALL
SELECT 'orders', city, day, 'top_restaurant', top_restaurant::BIGINT, people::BIGINT FROM days
UNION ALL
SELECT log, city, day, 'set_aside', sum(CASE WHEN row_status <> 'kept' THEN n ELSE 0 END)::BIGINT, sum(n)::BIGINT
FROM row_statuses
WHERE city IS NOT NULL AND day <= $day AND row_status <> 'duplicate'
GROUP BY log, city, day
