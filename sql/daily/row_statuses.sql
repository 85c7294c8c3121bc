-- Grain: `n` input rows of one log, file, city and day that met the same status, with the first one's line.
-- A row that is set aside for a fault of its own stands alone.
SELECT city, day, day IS NULL AS is_undated, file, min(line) AS line, row_status, warning, count(*) AS n
FROM checked_rows
GROUP BY
    city, day, file, row_status, warning, CASE WHEN row_status NOT IN ('kept', 'duplicate', 'after the date of the run') THEN line END
