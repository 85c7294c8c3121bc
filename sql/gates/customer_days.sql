-- Grain: a customer's day in a city. The gates count these and not orders,
-- so that one runaway account neither hides a gap nor looks like a surge.
WITH measured AS (
    SELECT o.*, 111.195 * sqrt(power(o.lat - r.lat, 2) + power((o.lon - r.lon) * cos(radians(o.lat)), 2)) AS km
    FROM orders AS o
    LEFT JOIN restaurants AS r ON o.restaurant_id = r.restaurant_id
)

SELECT
    city, day, hour(min(local_at)) AS hour, min(restaurant_id) AS restaurant_id,
    max((status = 'cancelled')::INT) AS cancelled,
    (user_id IS NULL)::INT AS guest,
    min((area IS NULL AND lat IS NULL)::INT) AS unplaced,
    max((km IS NOT NULL)::INT) AS located,
    coalesce(min(km) > 100, false)::INT AS far
FROM measured
GROUP BY city, day, user_id, CASE WHEN user_id IS NULL THEN order_id END
