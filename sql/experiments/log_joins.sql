-- Grain: a city with impressions: how its recent orders find the views that led to them.
WITH recent AS (
    SELECT o.city, o.order_id, o.user_id, o.restaurant_id, o.request_id, o.ordered_at
    FROM orders AS o
    INNER JOIN log_ends AS e ON o.city = e.city AND o.day BETWEEN e.first_day AND e.last_day
),

first_views AS (
    SELECT request_id, restaurant_id, min(shown_at) AS shown_at
    FROM impressions
    SEMI JOIN recent USING (request_id, restaurant_id)
    GROUP BY request_id, restaurant_id
),

viewers AS (
    SELECT DISTINCT user_id FROM impressions WHERE user_id IS NOT NULL
)

SELECT
    o.city, count(*) AS orders, count(a.order_id) AS attributed,
    count(o.request_id) AS with_request, count(i.request_id) AS request_found,
    count(*) FILTER (WHERE o.ordered_at < i.shown_at) AS early,
    count(*) FILTER (WHERE o.ordered_at > i.shown_at + $attribution_minutes * INTERVAL 1 MINUTE) AS late,
    count(o.user_id) AS with_user, count(v.user_id) AS user_found
FROM recent AS o
LEFT JOIN first_views AS i ON o.request_id = i.request_id AND o.restaurant_id = i.restaurant_id
LEFT JOIN attributions AS a ON o.city = a.city AND o.order_id = a.order_id
LEFT JOIN viewers AS v ON o.user_id = v.user_id
GROUP BY o.city
