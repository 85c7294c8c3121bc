-- Grain: a restaurant of a reported city, with its period's views and orders.
-- The ratings and cancellations of too few people are left out, since they would be theirs.
WITH trade AS (
    SELECT
        restaurant_id, sum(views)::BIGINT AS views, sum(orders)::BIGINT AS orders,
        sum(usual_orders::DECIMAL(18, 8))::DOUBLE AS usual_orders
    FROM report_restaurant_days
    GROUP BY restaurant_id
),

quality AS (
    SELECT
        restaurant_id,
        CASE WHEN count(DISTINCT person) >= $min_people THEN count(*) FILTER (WHERE NOT is_delivered) END AS cancelled,
        CASE
            WHEN count(DISTINCT CASE WHEN rating IS NOT NULL THEN person END) >= $min_people
                THEN round(10 * sum(rating::DECIMAL(18, 8))::DOUBLE / count(rating)) / 10
        END AS rating
    FROM metric_orders
    WHERE city IN (SELECT city FROM report_cities)
    GROUP BY restaurant_id
)

SELECT
    r.city, r.restaurant_id, coalesce(r.name, r.restaurant_id) AS name, r.area,
    coalesce(k.closed_day <= $day, false) AS is_closed, t.views, coalesce(t.orders, 0) AS orders,
    coalesce(t.usual_orders, 0) AS usual_orders, q.cancelled, q.rating
FROM restaurants AS r
INNER JOIN report_cities AS c ON r.city = c.city
INNER JOIN restaurant_clocks AS k ON r.restaurant_id = k.restaurant_id
LEFT JOIN trade AS t ON r.restaurant_id = t.restaurant_id
LEFT JOIN quality AS q ON r.restaurant_id = q.restaurant_id
