-- Grain: one of an asker's latest opens, searches and skips of the past four weeks, newest first. Personal data.
WITH seen AS (
    SELECT
        k.snapshot, k.asker, a.kind, a.acted_at, a.seconds,
        CASE WHEN a.kind = 'open' THEN a.restaurant_id ELSE coalesce(a.text, a.restaurant_id) END AS subject
    FROM askers AS k
    INNER JOIN snapshots AS v ON k.snapshot = v.snapshot
    INNER JOIN actions AS a
        ON k.user_id = a.user_id AND v.city = a.city AND a.day BETWEEN greatest(v.first_day, k.last_day - 27) AND k.last_day
    ANTI JOIN skipped_days AS s ON a.city = s.city AND a.day = s.day
    WHERE a.kind = 'open' OR a.day > k.last_day - 7  -- A craving passes sooner than a liking.
)

SELECT
    snapshot, asker AS user_id, kind,
    row_number() OVER (PARTITION BY snapshot, asker, kind ORDER BY acted_at DESC, subject) AS actions_ago,
    subject, seconds
FROM seen
WHERE subject IS NOT NULL
QUALIFY actions_ago <= 10
