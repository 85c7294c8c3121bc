-- Grain: an order that followed a view of its restaurant within the window, with that view. `day` is the order's.
-- The view with the order's own request id wins; failing that, the user's latest view does.
WITH placed AS (
    SELECT *, floor(epoch(ordered_at) / (60 * $attribution_minutes)) AS period
    FROM orders
    WHERE day >= $from_day AND local_at < $read_until
),

-- A view is in its order's period or the one before. Joining on that keeps a runaway account's pairs few.
periods AS (
    SELECT *, period AS shown_in FROM placed UNION ALL SELECT *, period - 1 FROM placed
),

matches AS (
    SELECT
        o.city, o.day, o.order_id, o.status, o.ordered_at, i.request_id, i.restaurant_id, i.shown_at, i.day AS shown_day,
        i.user_id, i.area, i.lat, i.lon, i.source, i.experiment, i.arm, i.shelf, 0 AS preference
    FROM placed AS o
    INNER JOIN cards AS i ON o.request_id = i.request_id AND o.restaurant_id = i.restaurant_id
    UNION ALL
    SELECT
        o.city, o.day, o.order_id, o.status, o.ordered_at, i.request_id, i.restaurant_id, i.shown_at, i.day,
        i.user_id, i.area, i.lat, i.lon, i.source, i.experiment, i.arm, i.shelf, 1
    FROM periods AS o
    INNER JOIN cards AS i
        ON o.user_id = i.user_id AND o.restaurant_id = i.restaurant_id
        AND o.shown_in = floor(epoch(i.shown_at) / (60 * $attribution_minutes))
)

SELECT
    city, day, order_id, status, request_id, restaurant_id, shown_at, shown_day, user_id, area, lat, lon, source,
    experiment, arm, shelf
FROM matches
WHERE ordered_at >= shown_at AND ordered_at <= shown_at + $attribution_minutes * INTERVAL 1 MINUTE
QUALIFY row_number() OVER (PARTITION BY city, order_id ORDER BY preference, shown_at DESC, request_id) = 1
