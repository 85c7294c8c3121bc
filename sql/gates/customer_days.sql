-- Grain: a customer's day in a city. The gates count these and not orders,
-- so that one runaway account neither hides a gap nor looks like a surge.
SELECT
    city, day, hour(min(local_at)) AS hour, min(restaurant_id) AS restaurant_id,
    max((status = 'cancelled')::INT) AS cancelled,
    (user_id IS NULL)::INT AS guest,
    min((area IS NULL AND lat IS NULL)::INT) AS unplaced
FROM orders
GROUP BY city, day, user_id, CASE WHEN user_id IS NULL THEN order_id END
