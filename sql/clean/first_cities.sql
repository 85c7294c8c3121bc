-- Grain: a customer who has no city in `users`, with that of their first order. Personal data.
SELECT o.user_id, o.city
FROM orders AS o
ANTI JOIN users AS u ON o.user_id = u.user_id AND u.city IS NOT NULL
WHERE o.user_id IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY user_id ORDER BY ordered_at, city) = 1
