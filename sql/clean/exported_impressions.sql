-- Grain: a city and a date as the export writes it, with its impressions. first_at is in UTC.
SELECT
    r.city, p.day, sum(p.n)::BIGINT AS n,
    min(CASE WHEN p.is_utc THEN p.first_at ELSE to_utc_timestamp(p.first_at, r.timezone) END) AS first_at
FROM piece_days AS p
INNER JOIN restaurant_clocks AS r ON p.restaurant_id = r.restaurant_id
WHERE p.first_at IS NOT NULL
GROUP BY r.city, p.day
