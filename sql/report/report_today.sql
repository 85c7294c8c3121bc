-- Grain: a city in the calendar, with the run's day's sign-ups and delivered orders, and all such since its launch.
WITH signups AS (
    SELECT city, count(*) AS people FROM metric_signups WHERE start_day = $day GROUP BY city
),

sales AS (
    SELECT o.city, count(*) FILTER (WHERE o.day = $day) AS today, count(*) AS since_launch
    FROM orders AS o
    INNER JOIN cities AS c ON o.city = c.city AND o.day >= c.launch_date
    WHERE o.status = 'delivered'
    GROUP BY o.city
)

SELECT
    c.city, coalesce(u.people, 0) AS signups, coalesce(s.today, 0) AS orders,
    coalesce(s.since_launch, 0) AS orders_since_launch
FROM cities AS c
LEFT JOIN signups AS u ON c.city = u.city
LEFT JOIN sales AS s ON c.city = s.city
