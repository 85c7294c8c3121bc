-- Grain: a log, city, day and hour. `active` counts each customer once a day, in their first hour,
-- so that one runaway account neither hides a gap nor looks like a surge.
WITH events AS (
    SELECT 'orders' AS log, city, day, local_at, coalesce('user ' || user_id, 'guest ' || order_id) AS person FROM orders
    UNION ALL
    SELECT 'impressions', city, day, local_at, coalesce('user ' || user_id, 'guest ' || request_id) FROM impressions
),

people AS (
    SELECT log, city, day, hour(min(local_at)) AS hour
    FROM events
    GROUP BY log, city, day, person
)

SELECT log, city, day, hour, count(*) AS active
FROM people
GROUP BY log, city, day, hour
