-- Grain: a restaurant of a reported city and a day of the period on which it had a view or a delivered order.
-- `usual_orders` is what the city's average restaurant gets from the same places in the feed.
WITH seen AS (
    SELECT v.city, v.restaurant_id, v.day, v.shelf, v.position, v.views, v.settled, v.ordered
    FROM views AS v
    INNER JOIN report_cities AS c ON v.city = c.city AND v.day >= c.first_day
    WHERE v.day >= $metrics_from
),

places AS (
    SELECT
        city, shelf, position,
        sum(ordered::DECIMAL(18, 8))::DOUBLE / greatest(1, sum(settled::DECIMAL(18, 8))::DOUBLE) AS order_rate
    FROM seen
    GROUP BY city, shelf, position
),

events AS (
    SELECT s.city, s.restaurant_id, s.day, s.views, s.settled * p.order_rate AS usual_orders, 0 AS orders
    FROM seen AS s
    INNER JOIN places AS p ON s.city = p.city AND s.shelf = p.shelf AND s.position = p.position
    UNION ALL
    SELECT o.city, o.restaurant_id, o.day, 0, 0, 1
    FROM metric_orders AS o
    SEMI JOIN report_cities AS c ON o.city = c.city
    WHERE o.is_delivered
)

SELECT
    e.city, e.restaurant_id, e.day,
    CASE WHEN p.has_impressions THEN round(sum(e.views::DECIMAL(18, 8)))::BIGINT END AS views,
    sum(e.orders)::BIGINT AS orders, sum(e.usual_orders::DECIMAL(18, 8))::DOUBLE AS usual_orders
FROM events AS e
INNER JOIN metric_inputs AS p ON e.city = p.city
GROUP BY e.city, e.restaurant_id, e.day, p.has_impressions
