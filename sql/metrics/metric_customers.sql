-- Grain: a user with a delivered order in any city. Up to and including the first, they are new.
SELECT
    user_id, city, restaurant_id, day AS first_day, ordered_at AS first_at,
    (local_at + INTERVAL 7 DAY)::DATE AS due_day,  -- When their seven days for a second order run out.
    lead(ordered_at) OVER (PARTITION BY user_id ORDER BY ordered_at, city, order_id) AS second_at
FROM orders
WHERE status = 'delivered' AND user_id IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY user_id ORDER BY ordered_at, city, order_id) = 1
