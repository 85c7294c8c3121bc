-- Grain: `n` input rows of one file, city and day that met the same fate, with the first one's line.
-- A row that is set aside for a fault of its own stands alone.
SELECT city, filed_day AS day, local_at IS NULL AS is_undated, file, min(line) AS line, fate, warning, count(*) AS n
FROM checked_impressions
WHERE filed_day BETWEEN $from_day AND $to_day
GROUP BY
    city, filed_day, local_at IS NULL, file, fate, warning,
    CASE WHEN fate NOT IN ('kept', 'duplicate', 'after the date of the run') THEN line END
