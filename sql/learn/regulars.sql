-- Grain: one of a sample of a vantage's users, and a restaurant that they order from. The embeddings learn from these,
-- so what leaves the engine is bounded, however many users there are.
WITH customers AS (
    SELECT o.vantage, o.user_id, row_number() OVER (PARTITION BY o.vantage ORDER BY md5(o.user_id)) - 1 AS customer, w.users
    FROM (SELECT DISTINCT vantage, user_id FROM seen_orders WHERE $embeddings AND user_id IS NOT NULL) AS o
    INNER JOIN windows AS w ON o.vantage = w.vantage
)

SELECT o.vantage, c.customer, o.restaurant_id, count(*) AS orders
FROM seen_orders AS o
INNER JOIN customers AS c ON o.vantage = c.vantage AND o.user_id = c.user_id AND c.customer < c.users
WHERE o.is_delivered
GROUP BY o.vantage, c.customer, o.restaurant_id
