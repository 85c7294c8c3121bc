-- Grain: an order that followed a view of its restaurant within the window, with that view. `day` is the order's.
-- The view with the order's own request id wins; failing that, the user's latest view does.
WITH placed AS (
    SELECT * FROM orders WHERE day >= $from_day AND local_at < $read_until
),

matches AS (
    SELECT
        o.city, o.day, o.order_id, o.status, o.ordered_at, i.request_id, i.restaurant_id, i.shown_at, i.day AS shown_day,
        i.user_id, i.area, i.lat, i.lon, i.source, i.experiment, i.arm, 0 AS preference
    FROM placed AS o
    INNER JOIN cards AS i ON o.request_id = i.request_id AND o.restaurant_id = i.restaurant_id
    UNION ALL
    SELECT
        o.city, o.day, o.order_id, o.status, o.ordered_at, i.request_id, i.restaurant_id, i.shown_at, i.day,
        i.user_id, i.area, i.lat, i.lon, i.source, i.experiment, i.arm, 1
    FROM placed AS o
    INNER JOIN cards AS i ON o.user_id = i.user_id AND o.restaurant_id = i.restaurant_id
)

SELECT
    city, day, order_id, status, request_id, restaurant_id, shown_at, shown_day, user_id, area, lat, lon, source,
    experiment, arm
FROM matches
WHERE ordered_at >= shown_at AND ordered_at <= shown_at + $attribution_minutes * INTERVAL 1 MINUTE
QUALIFY row_number() OVER (PARTITION BY city, order_id ORDER BY preference, shown_at DESC, request_id) = 1
