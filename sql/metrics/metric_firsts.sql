-- Grain: a user with a delivered order in any city. Up to and including the first, they are new.
SELECT user_id, min(ordered_at) AS first_at
FROM orders
WHERE status = 'delivered' AND user_id IS NOT NULL
GROUP BY user_id
