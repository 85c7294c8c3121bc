-- Grain: a local hour, with the last four weeks' delivered orders in all cities.
SELECT hour(local_at) AS hour, count(*) AS orders
FROM orders
WHERE status = 'delivered' AND day > $day - 28
GROUP BY hour(local_at)
