-- Grain: a log, city, day and hour. `active` counts each person once a day, in their first hour.
SELECT 'orders' AS log, city, day, hour, count(*) AS active FROM customer_days GROUP BY city, day, hour
UNION ALL
SELECT 'impressions', city, day, hour, active FROM viewer_hours
