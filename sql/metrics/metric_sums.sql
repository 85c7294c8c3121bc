-- Grain: a city, metric and group, with the sums that its value and interval come from. They add up across cities.
WITH grouped AS (
    SELECT city, metric, 'all' AS segment, unit, is_pending, total, size FROM metric_tallies
    UNION ALL
    SELECT city, metric, CASE WHEN is_new_user THEN 'new_users' ELSE 'returning_users' END, unit, is_pending, total, size
    FROM metric_tallies
    WHERE is_new_user IS NOT NULL
    UNION ALL
    SELECT
        city, metric, CASE WHEN is_new_restaurant THEN 'new_restaurants' ELSE 'established_restaurants' END, unit,
        is_pending, total, size
    FROM metric_tallies
    WHERE is_new_restaurant IS NOT NULL
),

units AS (
    SELECT
        city, metric, segment,
        sum(CASE WHEN is_pending THEN 0 ELSE total END)::DOUBLE AS total,
        sum(CASE WHEN is_pending THEN 0 ELSE size END)::DOUBLE AS size,
        sum(CASE WHEN is_pending THEN size ELSE 0 END) AS pending
    FROM grouped
    GROUP BY city, metric, segment, unit
)

SELECT
    city, metric, segment, count(*) FILTER (WHERE size > 0) AS units, sum(size)::BIGINT AS size,
    sum(pending)::BIGINT AS pending, sum(total) AS total,
    sum(total * total) AS total_squares, sum(total * size) AS products, sum(size * size) AS size_squares
FROM units
GROUP BY city, metric, segment
