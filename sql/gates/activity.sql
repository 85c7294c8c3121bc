-- Grain: a log, city, day and hour. `active` counts each customer once a day, in their first hour,
-- so that one runaway account neither hides a gap nor looks like a surge.
WITH people AS (
    SELECT city, day, hour(min(local_at)) AS hour
    FROM orders
    GROUP BY city, day, user_id, CASE WHEN user_id IS NULL THEN order_id END
)

SELECT 'orders' AS log, city, day, hour, count(*) AS active FROM people GROUP BY city, day, hour
UNION ALL
SELECT 'impressions', city, day, hour, active FROM viewer_hours
