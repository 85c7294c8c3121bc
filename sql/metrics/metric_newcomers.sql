-- Grain: a restaurant whose days for reaching the view floor end in the period or are still running.
-- One that nobody saw is here too. One that closed within those days is not.
WITH clocks AS (
    SELECT r.city, r.restaurant_id, r.start_day, r.start_day + p.floor_days - 1 AS due_day, p.floor_views
    FROM restaurant_clocks AS r
    INNER JOIN metric_inputs AS p ON r.city = p.city
    WHERE
        r.start_day BETWEEN p.impressions_from AND $day AND r.start_day + p.floor_days > p.first_day
        AND (r.closed_day IS NULL OR r.closed_day >= r.start_day + p.floor_days OR r.closed_day > $day)
)

SELECT
    c.city, c.restaurant_id, c.start_day, c.due_day,
    round(coalesce(sum(v.views::DECIMAL(18, 8)), 0)) >= c.floor_views AS is_covered
FROM clocks AS c
LEFT JOIN views AS v ON c.restaurant_id = v.restaurant_id AND v.day BETWEEN c.start_day AND c.due_day AND v.day >= $metrics_from
GROUP BY c.city, c.restaurant_id, c.start_day, c.due_day, c.floor_views
