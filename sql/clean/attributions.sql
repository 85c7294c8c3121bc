-- Grain: an order that followed a view of its restaurant within the window.
-- The view with the order's own request id wins; failing that, the user's latest view does.
WITH matches AS (
    SELECT o.city, o.order_id, o.status, o.ordered_at, i.request_id, i.restaurant_id, i.shown_at, 0 AS preference
    FROM orders AS o
    INNER JOIN impressions AS i ON o.request_id = i.request_id AND o.restaurant_id = i.restaurant_id
    UNION ALL
    SELECT o.city, o.order_id, o.status, o.ordered_at, i.request_id, i.restaurant_id, i.shown_at, 1 AS preference
    FROM orders AS o
    INNER JOIN impressions AS i ON o.user_id = i.user_id AND o.restaurant_id = i.restaurant_id
)

SELECT city, order_id, status, request_id, restaurant_id
FROM matches
WHERE ordered_at >= shown_at AND ordered_at <= shown_at + $attribution_minutes * INTERVAL 1 MINUTE
QUALIFY row_number() OVER (PARTITION BY city, order_id ORDER BY preference, shown_at DESC, request_id) = 1
