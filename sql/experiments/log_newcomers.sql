-- Grain: a city with restaurants that were surely new all through its recent log: young, open and hardly ordered from.
WITH sales AS (
    SELECT restaurant_id, count(*) AS orders FROM orders GROUP BY restaurant_id
)

SELECT r.city, count(*) AS restaurants
FROM restaurants AS r
INNER JOIN cities AS c ON r.city = c.city
INNER JOIN log_ends AS e ON r.city = e.city
LEFT JOIN sales AS s ON r.restaurant_id = s.restaurant_id
WHERE
    greatest(r.listed_day, c.launch_date) > e.last_day - 14 AND r.listed_day <= e.first_day
    AND r.closed_at IS NULL AND coalesce(s.orders, 0) < 40
GROUP BY r.city
