-- Grain: a restaurant as one snapshot sees it.
-- A snapshot is a city at the end of a day. Tonight's release is one; training uses earlier ones, some with history hidden.
SELECT
    v.snapshot, r.restaurant_id, r.area, lower(r.area) AS area_key, r.lat, r.lon,
    h.restaurant_id IS NOT NULL AS is_hidden,
    CASE WHEN h.restaurant_id IS NOT NULL THEN v.last_day + 1 ELSE greatest(r.listed_day, v.first_day) END AS listed_day
FROM snapshots AS v
INNER JOIN restaurants AS r ON v.city = r.city
INNER JOIN cities AS c ON v.city = c.city
LEFT JOIN hidden_restaurants AS h ON v.snapshot = h.snapshot AND r.restaurant_id = h.restaurant_id
ANTI JOIN absent_restaurants AS a ON r.restaurant_id = a.restaurant_id
WHERE
    r.listed_day <= v.listed_by
    AND coalesce(from_utc_timestamp(r.closed_at, c.timezone)::DATE > v.last_day, true)
