-- Grain: one of a user's latest opens, searches and skips of the past week, newest first. Personal data.
WITH seen AS (
    SELECT
        v.vantage, a.user_id, a.kind, a.acted_at, a.seconds,
        CASE WHEN a.kind = 'open' THEN a.restaurant_id ELSE coalesce(a.text, a.restaurant_id) END AS subject
    FROM vantages AS v
    INNER JOIN actions AS a ON v.city = a.city AND a.day BETWEEN greatest(v.first_day, v.last_day - 6) AND v.last_day
    ANTI JOIN skipped_days AS s ON a.city = s.city AND a.day = s.day
)

SELECT
    vantage, user_id, kind,
    row_number() OVER (PARTITION BY vantage, user_id, kind ORDER BY acted_at DESC, subject) AS actions_ago,
    subject, seconds
FROM seen
WHERE subject IS NOT NULL
QUALIFY actions_ago <= 10
