-- Grain: a city and day with orders.
SELECT city, day, count(DISTINCT coalesce('user ' || user_id, 'guest ' || order_id)) AS orders
FROM orders
WHERE status = 'delivered'
GROUP BY city, day
