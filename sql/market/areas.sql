-- Grain: an area that gets lists of its own, because a restaurant is in it or several people are.
-- The row with an empty key is for everyone else: those of no known area are an area of their own.
WITH doorsteps AS (
    SELECT snapshot, area_key, person, min(area) AS area, min(lat) AS lat, min(lon) AS lon
    FROM seen_orders
    WHERE is_delivered AND trust = 1
    GROUP BY snapshot, area_key, person
),

demand AS (
    SELECT
        snapshot, area_key, min(area) AS area, count(*) AS people,
        -- On a grid of about 500 m, so that the centre is nobody's address.
        CASE WHEN count(lat) >= $min_people THEN round(median(lat) * 200) / 200 END AS lat,
        CASE WHEN count(lat) >= $min_people THEN round(median(lon) * 200) / 200 END AS lon
    FROM doorsteps
    WHERE area_key <> ''
    GROUP BY snapshot, area_key
    HAVING count(*) >= $min_people
),

supply AS (
    SELECT snapshot, area_key, min(area) AS area, median(lat) AS lat, median(lon) AS lon
    FROM seen_restaurants
    WHERE area_key IS NOT NULL
    GROUP BY snapshot, area_key
),

homes AS (
    SELECT v.snapshot, lower(u.area) AS area_key, min(u.area) AS area
    FROM snapshots AS v
    INNER JOIN users AS u ON v.city = u.city
    WHERE u.area IS NOT NULL AND coalesce(u.signed_up_at::DATE <= v.last_day, true)
    GROUP BY v.snapshot, lower(u.area)
    HAVING count(*) >= $min_people
),

named AS (
    SELECT
        snapshot, area_key, coalesce(s.area, d.area, h.area) AS area, coalesce(d.people, 0) AS people,
        coalesce(d.lat, s.lat) AS lat, coalesce(d.lon, s.lon) AS lon
    FROM demand AS d
    FULL JOIN supply AS s USING (snapshot, area_key)
    FULL JOIN homes AS h USING (snapshot, area_key)
),

others AS (
    SELECT d.snapshot, d.person FROM doorsteps AS d ANTI JOIN named AS n ON d.snapshot = n.snapshot AND d.area_key = n.area_key
)

SELECT * FROM named
UNION ALL
SELECT v.snapshot, '', '', count(DISTINCT o.person), NULL, NULL
FROM snapshots AS v
LEFT JOIN others AS o ON v.snapshot = o.snapshot
GROUP BY v.snapshot
