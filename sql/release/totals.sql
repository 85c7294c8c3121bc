-- Grain: a city. What the release gate compares from one release to the next.
WITH recent_orders AS (
    SELECT o.city, count(*) AS orders, count(DISTINCT o.user_id) AS customers, count(DISTINCT u.user_id) AS known_customers
    FROM orders AS o
    LEFT JOIN users AS u ON o.user_id = u.user_id
    WHERE o.day > $day - 28
    GROUP BY o.city
),

recent_views AS (
    SELECT city, sum(views::DECIMAL(18, 8))::DOUBLE AS views FROM views WHERE day > $day - 28 GROUP BY city
)

SELECT
    r.city, count(*) AS restaurants, coalesce(min(o.orders), 0) AS orders,
    floor(coalesce(min(v.views), 0))::BIGINT AS views, median(r.price) AS median_price,
    -- What the rules rest on. A column or a file that went missing would switch a rule off without a sound.
    (SELECT count(*) FROM users WHERE diet = 'veg') AS vegetarians,
    count(r.diet) AS diets, count(r.opening_hours) AS opening_hours, count(r.delivery_km * r.lat) AS ranges,
    coalesce(min(o.customers), 0) AS customers, coalesce(min(o.known_customers), 0) AS known_customers
FROM seen_restaurants AS s
INNER JOIN restaurants AS r ON s.restaurant_id = r.restaurant_id
LEFT JOIN recent_orders AS o ON r.city = o.city
LEFT JOIN recent_views AS v ON r.city = v.city
GROUP BY r.city
