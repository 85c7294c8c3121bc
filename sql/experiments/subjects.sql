-- Grain: an arm, and the number of its users who share one outcome. `arms` holds one experiment.
-- A user enters the test with their first feed in it, and stays in that feed's arm. They are new if they had had no
-- order delivered by then, whatever they do afterwards.
WITH spans AS (
    SELECT DISTINCT city, experiment, first_day, last_day FROM arms
),

feeds AS (
    SELECT i.user_id, i.request_id, i.arm, min(i.shown_at) AS shown_at
    FROM impressions AS i
    INNER JOIN spans AS s ON i.city = s.city AND i.experiment = s.experiment AND i.day BETWEEN s.first_day AND s.last_day
    WHERE i.user_id IS NOT NULL AND i.arm IS NOT NULL
    GROUP BY i.user_id, i.request_id, i.arm
),

entries AS (
    SELECT
        user_id, arm, shown_at AS entered_at, count(*) OVER (PARTITION BY user_id) AS visits,
        min(arm) OVER (PARTITION BY user_id) <> max(arm) OVER (PARTITION BY user_id) AS has_crossed
    FROM feeds
    QUALIFY row_number() OVER (PARTITION BY user_id ORDER BY shown_at, request_id, arm) = 1
),

purchases AS (
    SELECT
        e.user_id, count(*) FILTER (WHERE o.ordered_at < e.entered_at) AS earlier,
        count(*) FILTER (WHERE o.ordered_at >= e.entered_at AND o.day <= s.last_day) AS orders
    FROM entries AS e
    INNER JOIN orders AS o ON e.user_id = o.user_id AND o.status = 'delivered'
    LEFT JOIN spans AS s ON o.city = s.city
    GROUP BY e.user_id
),

outcomes AS (
    SELECT e.arm, e.has_crossed, e.visits, coalesce(p.earlier, 0) = 0 AS is_new, coalesce(p.orders, 0) AS orders
    FROM entries AS e
    LEFT JOIN purchases AS p ON e.user_id = p.user_id
)

SELECT arm, is_new, has_crossed, visits, orders, count(*) AS users
FROM outcomes
GROUP BY arm, is_new, has_crossed, visits, orders
