-- Grain: a square of the map and a restaurant, with its weighted orders from there that followed no view.
-- Squares are about 500 m across. Those with too few known people pool into 2 km squares, or are left out.
WITH fine AS (
    SELECT snapshot, user_id, restaurant_id, weight, floor(lat * 200) AS north, floor(lon * 200) AS east
    FROM seen_orders
    WHERE is_delivered AND NOT is_from_view AND lat IS NOT NULL
),

crowded AS (
    SELECT snapshot, north, east
    FROM fine
    GROUP BY snapshot, north, east
    HAVING count(DISTINCT user_id) >= $min_people
),

squared AS (
    SELECT
        f.snapshot, f.user_id, f.restaurant_id, f.weight,
        CASE WHEN c.north IS NULL THEN floor(f.north / 4) * 4 + 2 ELSE f.north + 0.5 END::DOUBLE / 200 AS lat,
        CASE WHEN c.north IS NULL THEN floor(f.east / 4) * 4 + 2 ELSE f.east + 0.5 END::DOUBLE / 200 AS lon
    FROM fine AS f
    LEFT JOIN crowded AS c ON f.snapshot = c.snapshot AND f.north = c.north AND f.east = c.east
),

published AS (
    SELECT snapshot, lat, lon
    FROM squared
    GROUP BY snapshot, lat, lon
    HAVING count(DISTINCT user_id) >= $min_people
)

SELECT s.snapshot, s.lat, s.lon, s.restaurant_id, sum(s.weight::DECIMAL(18, 8))::DOUBLE::FLOAT AS orders
FROM squared AS s
INNER JOIN published AS p ON s.snapshot = p.snapshot AND s.lat = p.lat AND s.lon = p.lon
GROUP BY s.snapshot, s.lat, s.lon, s.restaurant_id
