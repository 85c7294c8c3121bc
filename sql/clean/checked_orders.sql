-- Grain: one input row of orders, with its status.
SELECT
    o.file, o.line, coalesce(c.unique_id, o.order_id) AS order_id, o.user_id, o.restaurant_id, o.city, o.ordered_at,
    o.local_at, o.local_at::DATE AS day, m.meal, o.area, o.lat, o.lon, o.status, o.rating, o.request_id, o.updated_at,
    o.warning,
    CASE WHEN o.problem IS NOT NULL THEN o.problem WHEN c.place > 1 THEN 'duplicate' ELSE 'kept' END AS row_status
FROM placed_orders AS o
LEFT JOIN meal_hours AS m ON hour(o.local_at) = m.hour
LEFT JOIN order_copies AS c ON o.line = c.line AND o.file = c.file
