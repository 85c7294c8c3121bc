-- Grain: a soundly logged slot whose result is known. A bounded sample, the same on every run.
WITH settled AS (
    SELECT
        s.city, s.day, s.meal, s.request_id, s.restaurant_id, s.user_id, s.area, s.lat, s.lon, s.local_at, s.candidates,
        s.choices, (s.outcome = 'ordered')::INT AS reward,
        CASE WHEN s.source = 'random' THEN 1 / s.choices ELSE s.propensity END AS propensity,
        md5(coalesce('user ' || s.user_id, 'guest ' || s.request_id)) AS person
    FROM drawn_slots AS s
    WHERE
        s.fault IS NULL AND s.weight = 1  -- Not a scraper's.
        -- Of the views whose window is still open, keeping those that have their order would flatter every policy.
        AND (s.local_at + $attribution_minutes * INTERVAL 1 MINUTE)::DATE <= $day
)

SELECT *, person < '8' AS fold
FROM settled
ORDER BY md5(request_id || ' ' || restaurant_id), local_at
LIMIT 1000000
