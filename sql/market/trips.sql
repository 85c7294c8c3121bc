-- Grain: a square of about 500 m within an area, and a restaurant, with its orders from there that followed no view.
-- Orders with no coordinates have no square. It is never published, as a square may be one person's.
SELECT
    o.snapshot, coalesce(a.area_key, '') AS area_key, floor(o.lat * 200)::INT AS north,
    floor(o.lon * 200)::INT AS east, o.restaurant_id, sum(o.weight::DECIMAL(18, 8))::DOUBLE AS orders
FROM seen_orders AS o
LEFT JOIN areas AS a ON o.snapshot = a.snapshot AND o.area_key = a.area_key
WHERE o.is_delivered AND NOT o.is_from_view
GROUP BY o.snapshot, coalesce(a.area_key, ''), floor(o.lat * 200), floor(o.lon * 200), o.restaurant_id
