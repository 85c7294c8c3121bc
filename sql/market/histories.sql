-- Grain: one of an asker's latest orders, newest first. `let_down` is how badly it went, from 0 to 1. Personal data.
-- A day that failed its gate is unfit to compare restaurants by, but a person's own order that day is still theirs.
SELECT
    k.snapshot, k.asker AS user_id,
    row_number() OVER (PARTITION BY k.snapshot, k.asker ORDER BY o.ordered_at DESC, o.order_id) AS orders_ago,
    o.restaurant_id, date_diff('day', o.day, k.last_day) AS days_ago, o.meal, coalesce(lower(o.area), '') AS area_key,
    round(o.lat * 1000) / 1000 AS lat, round(o.lon * 1000) / 1000 AS lon, hour(o.local_at) AS hour,
    CASE WHEN o.rating <= 2 THEN 1 WHEN o.rating <= 3 OR o.status <> 'delivered' THEN 0.5 ELSE 0 END::FLOAT AS let_down
FROM askers AS k
INNER JOIN snapshots AS v ON k.snapshot = v.snapshot
INNER JOIN orders AS o ON k.user_id = o.user_id AND v.city = o.city AND o.day BETWEEN v.first_day AND k.last_day
INNER JOIN seen_restaurants AS r ON k.snapshot = r.snapshot AND o.restaurant_id = r.restaurant_id
WHERE o.day > v.last_day OR NOT r.is_hidden
QUALIFY orders_ago <= 40
