-- Grain: a user who may ask for a feed after tonight's release, and the days that it knows of them. Personal data.
-- A day that failed its gate is left out of the lists, but its customers keep their own orders.
WITH active AS (
    SELECT v.snapshot, o.user_id
    FROM snapshots AS v
    INNER JOIN orders AS o ON v.city = o.city AND o.day BETWEEN v.first_day AND v.last_day
    WHERE o.user_id IS NOT NULL
    UNION
    SELECT v.snapshot, a.user_id
    FROM snapshots AS v
    INNER JOIN actions AS a ON v.city = a.city AND a.day > v.last_day - 28
)

SELECT a.snapshot, a.user_id AS asker, a.user_id, v.last_day
FROM active AS a
INNER JOIN snapshots AS v ON a.snapshot = v.snapshot
