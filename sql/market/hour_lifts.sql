-- Grain: a restaurant and an hour: its orders around that hour against the city's rhythm.
-- Where a listing gives no opening hours, this is what shows them.
WITH hourly AS (
    SELECT vantage, restaurant_id, hour, sum(weight::DECIMAL(18, 8)) AS orders
    FROM seen_orders
    GROUP BY vantage, restaurant_id, hour
),

smoothed AS (
    SELECT
        o.vantage, o.restaurant_id, h.hour,
        sum(
            (o.orders::DOUBLE * CASE (o.hour - h.hour + 24) % 24 WHEN 0 THEN 1 WHEN 1 THEN 0.4 WHEN 23 THEN 0.4 ELSE 0 END)
            ::DECIMAL(18, 8)
        ) AS orders
    FROM hourly AS o
    CROSS JOIN meal_hours AS h
    GROUP BY o.vantage, o.restaurant_id, h.hour
),

margins AS (
    SELECT
        vantage, restaurant_id, hour, orders::DOUBLE AS orders,
        sum(orders) OVER (PARTITION BY vantage, restaurant_id)::DOUBLE AS own,
        sum(orders) OVER (PARTITION BY vantage, hour)::DOUBLE AS at_hour,
        sum(orders) OVER (PARTITION BY vantage)::DOUBLE AS in_city
    FROM smoothed
)

SELECT
    m.vantage, m.restaurant_id, m.hour,
    ((m.orders + 1.5) / (m.own * m.at_hour / m.in_city + 1.5))::FLOAT AS lift
FROM margins AS m
INNER JOIN restaurant_stats AS s ON m.vantage = s.vantage AND m.restaurant_id = s.restaurant_id
WHERE m.in_city > 0 AND exp(s.customers) > $min_people + 0.5
