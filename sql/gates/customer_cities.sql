-- Grain: a city and an account that has ordered there, with whether `users` has it. Personal data.
-- Under Airflow a city's gate loads only its own orders, and this is what it knows of the other cities'.
SELECT o.city, o.user_id, max(o.day) > $day - 28 AS is_recent, count(u.user_id) > 0 AS is_known
FROM orders AS o
LEFT JOIN users AS u ON o.user_id = u.user_id
WHERE o.user_id IS NOT NULL
GROUP BY o.city, o.user_id
