-- Grain: a user whose first delivered order was on one of the days that are read.
SELECT
    o.user_id, o.city, o.restaurant_id, o.day AS first_day,
    (o.local_at + INTERVAL 7 DAY)::DATE AS due_day,  -- When their seven days for a second order run out.
    count(*) OVER (PARTITION BY o.user_id) > 1 AS came_back
FROM orders AS o
INNER JOIN metric_firsts AS f ON o.user_id = f.user_id AND o.ordered_at <= f.first_at + INTERVAL 7 DAY
WHERE o.status = 'delivered' AND o.day >= $metrics_from AND f.first_at >= $metrics_from + INTERVAL 1 DAY
QUALIFY row_number() OVER (PARTITION BY o.user_id ORDER BY ordered_at, o.city, order_id) = 1
