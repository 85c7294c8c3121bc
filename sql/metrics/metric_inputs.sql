-- Grain: a city, with the inputs that it has in the period and the day from which each log can be trusted.
-- A log that starts over a week late was cut short or switched on late. What came before it is unknown, and not zero.
WITH signed_up AS (
    SELECT city, min(start_day) AS first_day FROM metric_signups GROUP BY city
),

ordered AS (
    SELECT
        city, min(day) AS first_day, max(day) AS last_day, max(day) FILTER (WHERE rating IS NOT NULL) AS last_rated
    FROM orders
    WHERE city IN (SELECT city FROM metric_plans)
    GROUP BY city
),

shown AS (
    SELECT
        city, min(day) AS first_day, max(day) AS last_day, max(day) FILTER (WHERE sourced_cards > 0) AS last_sourced,
        max(day) FILTER (WHERE shelf <> 'feed') AS last_shelved
    FROM visits
    WHERE day >= $metrics_from AND city IN (SELECT city FROM metric_plans)
    GROUP BY city
),

opened AS (
    SELECT city, min(day) AS first_day, max(day) AS last_day
    FROM actions
    WHERE kind = 'open' AND day >= $metrics_from AND city IN (SELECT city FROM metric_plans)
    GROUP BY city
)

SELECT
    p.city, p.first_day, p.floor_views, p.floor_days,
    u.city IS NOT NULL AS has_signups,
    coalesce(o.last_day >= p.first_day, false) AS has_orders,
    coalesce(o.last_rated >= p.first_day, false) AS has_ratings,
    -- With not one in any city, the export has no status column, or holds delivered orders only.
    (SELECT count(*) FROM orders WHERE status = 'cancelled' AND day >= $metrics_from) > 0 AS has_cancellations,
    coalesce(s.last_day >= p.first_day, false) AS has_impressions,
    coalesce(s.last_sourced >= p.first_day, false) AS has_sources,
    coalesce(a.last_day >= p.first_day, false) AS has_opens,
    coalesce(s.last_shelved >= p.first_day, false) AS has_shelves,
    least(o.first_day, s.first_day, u.first_day, $day) AS earliest_day,
    CASE WHEN o.first_day > u.first_day + 7 THEN o.first_day ELSE DATE '1900-01-01' END AS orders_from,
    CASE WHEN s.first_day > c.launch_date + 7 THEN s.first_day ELSE DATE '1900-01-01' END AS impressions_from,
    CASE WHEN a.first_day > s.first_day + 7 THEN a.first_day ELSE DATE '1900-01-01' END AS opens_from
FROM metric_plans AS p
INNER JOIN cities AS c ON p.city = c.city
LEFT JOIN signed_up AS u ON p.city = u.city
LEFT JOIN ordered AS o ON p.city = o.city
LEFT JOIN shown AS s ON p.city = s.city
LEFT JOIN opened AS a ON p.city = a.city
