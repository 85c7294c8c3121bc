-- Grain: one input row of orders, with its fate.
-- The latest update wins, and without one 'cancelled' does. The rest only breaks ties.
WITH copies AS (
    SELECT
        file, line,
        row_number() OVER (
            PARTITION BY city, order_id
            ORDER BY
                is_updated_later, updated_at DESC NULLS LAST, status, rating NULLS LAST, ordered_at, restaurant_id,
                user_id NULLS LAST, area NULLS LAST, lat NULLS LAST, lon NULLS LAST, request_id NULLS LAST
        ) AS place
    FROM placed_orders
    SEMI JOIN repeated_orders USING (order_id)
    WHERE problem IS NULL
)

SELECT
    o.file, o.line, o.order_id, o.user_id, o.restaurant_id, o.city, o.ordered_at, o.local_at, o.local_at::DATE AS day,
    m.meal, o.area, o.lat, o.lon, o.status, o.rating, o.request_id, o.updated_at, o.warning,
    CASE WHEN o.problem IS NOT NULL THEN o.problem WHEN c.place > 1 THEN 'duplicate' ELSE 'kept' END AS fate
FROM placed_orders AS o
LEFT JOIN meal_hours AS m ON hour(o.local_at) = m.hour
LEFT JOIN copies AS c ON o.line = c.line AND o.file = c.file
