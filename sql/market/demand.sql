-- Grain: an area and meal, with its customers and their weighted orders.
WITH sold AS (
    SELECT
        o.snapshot, coalesce(a.area_key, '') AS area_key, o.meal, count(DISTINCT o.person) AS people,
        sum(o.weight::DECIMAL(18, 8)) AS orders
    FROM seen_orders AS o
    LEFT JOIN areas AS a ON o.snapshot = a.snapshot AND o.area_key = a.area_key
    WHERE o.is_delivered
    GROUP BY o.snapshot, coalesce(a.area_key, ''), o.meal
)

SELECT a.snapshot, a.area_key, m.meal, coalesce(s.people, 0) AS people, coalesce(s.orders, 0)::DOUBLE AS orders
FROM areas AS a
CROSS JOIN (SELECT DISTINCT meal FROM meal_hours) AS m
LEFT JOIN sold AS s ON a.snapshot = s.snapshot AND a.area_key = s.area_key AND m.meal = s.meal
