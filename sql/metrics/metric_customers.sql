-- Grain: a user with a delivered order in any city. Up to and including the first, they are new.
WITH firsts AS (
    SELECT user_id, min(ordered_at) AS first_at FROM orders WHERE status = 'delivered' GROUP BY user_id
)

SELECT
    o.user_id, o.city, o.restaurant_id, o.day AS first_day, f.first_at,
    (o.local_at + INTERVAL 7 DAY)::DATE AS due_day,  -- When their seven days for a second order run out.
    count(*) OVER (PARTITION BY o.user_id) > 1 AS came_back
FROM orders AS o
INNER JOIN firsts AS f ON o.user_id = f.user_id AND o.ordered_at <= f.first_at + INTERVAL 7 DAY
WHERE o.status = 'delivered'
QUALIFY row_number() OVER (PARTITION BY o.user_id ORDER BY ordered_at, o.city, order_id) = 1
