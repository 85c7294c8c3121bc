-- Grain: a day of views that a snapshot's state gains (sign 1) or loses (sign -1), against the state that was carried over.
-- A later day is weighed up instead of the earlier ones down, so that what has been summed never changes.
WITH changes AS (
    SELECT h.snapshot, d.day, 1 AS sign
    FROM horizons AS h
    INNER JOIN (SELECT DISTINCT city, day FROM viewer_hours) AS d ON h.city = d.city AND d.day BETWEEN h.first_day AND h.last_day
    ANTI JOIN skipped_days AS s ON d.city = s.city AND d.day = s.day
    ANTI JOIN carried_days AS c ON d.city = c.city AND d.day = c.day
    UNION ALL
    SELECT h.snapshot, d.day, -1 FROM horizons AS h INNER JOIN dropped_days AS d ON h.city = d.city
)

SELECT
    h.snapshot, h.city, c.day, c.sign,
    c.sign * power(2, date_diff('day', h.base_day, c.day) / h.half_life) AS weight,
    power(2, date_diff('day', h.base_day, c.day) / 4) AS freshness
FROM changes AS c
INNER JOIN horizons AS h ON c.snapshot = h.snapshot
