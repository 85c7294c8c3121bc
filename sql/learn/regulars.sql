-- Grain: one of a sample of a snapshot's users, and a restaurant that they order from. The embeddings learn from these,
-- so what leaves the engine is bounded, however many users there are.
WITH customers AS (
    SELECT o.snapshot, o.user_id, row_number() OVER (PARTITION BY o.snapshot ORDER BY md5(o.user_id)) - 1 AS customer, w.users
    FROM (SELECT DISTINCT snapshot, user_id FROM seen_orders WHERE $embeddings AND user_id IS NOT NULL) AS o
    INNER JOIN windows AS w ON o.snapshot = w.snapshot
)

SELECT o.snapshot, c.customer, o.restaurant_id, count(*) AS orders
FROM seen_orders AS o
INNER JOIN customers AS c ON o.snapshot = c.snapshot AND o.user_id = c.user_id AND c.customer < c.users
WHERE o.is_delivered
GROUP BY o.snapshot, c.customer, o.restaurant_id
