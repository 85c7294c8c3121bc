-- Grain: a restaurant and a local day, up to the run's, of which temporary closures cover at least half.
WITH spans AS (
    SELECT
        x.restaurant_id, x.city,
        greatest(from_utc_timestamp(x."from", c.timezone), r.listed_day::TIMESTAMP) AS since,
        least(from_utc_timestamp(x.until, c.timezone), $day::TIMESTAMP + INTERVAL 1 DAY, TIMESTAMP '2100-01-01') AS until
    FROM closures AS x
    INNER JOIN restaurants AS r ON x.restaurant_id = r.restaurant_id
    INNER JOIN cities AS c ON x.city = c.city
),

days AS (
    SELECT *, unnest(generate_series(0, (floor(epoch(until) / 86400) - floor(epoch(since) / 86400))::INT)) AS later
    FROM spans
    WHERE since < until
),

dated AS (
    SELECT restaurant_id, city, since, until, since::DATE + later::INT AS midnight FROM days
)

SELECT restaurant_id, city, midnight::DATE AS day
FROM dated
GROUP BY restaurant_id, city, midnight
HAVING sum(least(epoch(until), epoch(midnight::TIMESTAMP) + 86400) - greatest(epoch(since), epoch(midnight::TIMESTAMP))) >= 43200
