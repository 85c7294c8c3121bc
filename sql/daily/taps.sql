-- Grain: an open that followed a view. As an order does, it belongs to the user's latest view of that restaurant within the
-- window. `day` is the open's.
SELECT
    i.city, a.day, i.request_id, i.restaurant_id, i.day < r.established_day AS is_new, a.user_id, a.acted_at,
    coalesce(lower(i.area), '') AS area_key, i.meal, i.shelf
FROM actions AS a
INNER JOIN restaurant_clocks AS r ON a.restaurant_id = r.restaurant_id
INNER JOIN cards AS i ON a.user_id = i.user_id AND a.restaurant_id = i.restaurant_id
WHERE
    a.kind = 'open' AND a.day BETWEEN $from_day AND $to_day AND a.acted_at >= i.shown_at
    AND a.acted_at <= i.shown_at + $attribution_minutes * INTERVAL 1 MINUTE
QUALIFY row_number() OVER (PARTITION BY a.user_id, a.restaurant_id, a.acted_at ORDER BY i.shown_at DESC, i.request_id) = 1
