-- Grain: a city and day, with the sound rows that the export has of it at a restaurant. first_at is in UTC.
SELECT city, day, sum(sound)::BIGINT AS n, min(first_at) AS first_at
FROM log_index
WHERE kind = 'restaurant' AND city IS NOT NULL AND sound > 0
GROUP BY city, day
