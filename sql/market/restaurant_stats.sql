-- Grain: a restaurant. Lifts are logs of ratios to the city, shrunk towards 0.
WITH measured AS (
    SELECT
        o.*,
        o.weight * power(0.5, o.days_ago / 4) AS fresh_weight,
        ln(0.05 + least(50, 111.195 * sqrt(
            power(o.lat - r.lat, 2) + power((o.lon - r.lon) * cos(radians(r.lat)), 2)
        ))) AS log_km,
        CASE WHEN o.lat IS NOT NULL AND r.lat IS NOT NULL THEN o.weight ELSE 0 END AS located_weight
    FROM seen_orders AS o
    INNER JOIN seen_restaurants AS r ON o.vantage = r.vantage AND o.restaurant_id = r.restaurant_id
),

-- One row a customer first, so that one account cannot sink a rating or invent a following.
customers AS (
    SELECT
        vantage, restaurant_id,
        min(days_ago) FILTER (WHERE is_delivered) AS idle_days,
        max(is_repeat::INT) AS came_back,
        sum(rating::DECIMAL(18, 8))::DOUBLE / nullif(count(rating), 0) AS rating,
        count(*) FILTER (WHERE NOT is_delivered) / count(*) AS cancelled,
        sum(weight::DECIMAL(18, 8)) AS orders,
        sum(fresh_weight::DECIMAL(18, 8)) AS fresh,
        sum(CASE WHEN is_first_order THEN weight ELSE 0 END::DECIMAL(18, 8)) AS firsts,
        sum(CASE WHEN is_first_order THEN fresh_weight ELSE 0 END::DECIMAL(18, 8)) AS fresh_firsts,
        sum(located_weight::DECIMAL(18, 8)) AS located,
        sum((located_weight * log_km)::DECIMAL(18, 8)) AS log_km,
        sum((located_weight * log_km * log_km)::DECIMAL(18, 8)) AS log_km_squared
    FROM measured
    GROUP BY vantage, restaurant_id, person
),

-- The row with no restaurant is the city's.
sums AS (
    SELECT
        vantage, restaurant_id, count(*) AS tried, count(idle_days) AS customers, min(idle_days) AS idle_days,
        sum(came_back) AS came_back, count(rating) AS raters, sum(rating::DECIMAL(18, 8))::DOUBLE AS rating,
        sum(cancelled::DECIMAL(18, 8))::DOUBLE AS cancelled, sum(orders)::DOUBLE AS orders,
        sum(fresh)::DOUBLE AS fresh, sum(firsts)::DOUBLE AS firsts, sum(located)::DOUBLE AS located,
        sum(fresh_firsts)::DOUBLE AS fresh_firsts,
        count(*) FILTER (WHERE located > 0) AS located_people,
        sum(log_km)::DOUBLE AS log_km, sum(log_km_squared)::DOUBLE AS log_km_squared
    FROM customers
    GROUP BY GROUPING SETS ((vantage, restaurant_id), (vantage))
),

-- Until a city has its own orders, a delivery is taken to go about 3 km.
city AS (
    SELECT
        *,
        (coalesce(log_km, 0) + 5 * 1.0) / (located + 5) AS mean_log_km,
        (coalesce(log_km_squared, 0) + 5 * 2.0) / (located + 5) AS mean_square
    FROM sums
    WHERE restaurant_id IS NULL AND located_people >= $min_people
),

expected AS (
    SELECT vantage, restaurant_id, sum(expected::DECIMAL(18, 8))::DOUBLE AS expected
    FROM expected_orders
    GROUP BY vantage, restaurant_id
),

reaches AS (
    SELECT
        t.vantage, t.restaurant_id,
        coalesce((s.log_km + 5 * c.mean_log_km) / (s.located + 5), c.mean_log_km, 1) AS mean_log_km,
        coalesce((s.log_km_squared + 5 * c.mean_square) / (s.located + 5), c.mean_square, 2) AS mean_square
    FROM tenures AS t
    LEFT JOIN city AS c ON t.vantage = c.vantage
    LEFT JOIN sums AS s ON t.vantage = s.vantage AND t.restaurant_id = s.restaurant_id AND s.located_people >= $min_people
)

SELECT
    t.vantage, t.restaurant_id,
    coalesce(s.orders, 0)::FLOAT AS orders,
    e.expected::FLOAT AS expected_orders,
    t.listed_share::FLOAT AS listed_share,
    ln(1 + coalesce(s.customers, 0))::FLOAT AS customers,
    ln(1 + least(60, greatest(0, date_diff('day', t.start_day, v.last_day) + 1)))::FLOAT AS age,
    -- How many orders it would usually have had since its last one.
    ln(1 + coalesce(s.idle_days * s.orders / $half_life_days, 0))::FLOAT AS idle,
    coalesce(ln((s.fresh + 2) / (s.orders * c.fresh / nullif(c.orders, 0) + 2)), 0)::FLOAT AS trend,
    coalesce(ln((s.firsts + 5) / (s.orders * c.firsts / nullif(c.orders, 0) + 5)), 0)::FLOAT AS first_order_lift,
    coalesce(ln((s.fresh_firsts + 3) / (s.firsts * c.fresh_firsts / nullif(c.firsts, 0) + 3)), 0)::FLOAT
        AS first_order_trend,
    coalesce(ln((s.came_back + 3) / (s.customers * c.came_back / nullif(c.customers, 0) + 3)), 0)::FLOAT AS repeat_lift,
    CASE
        WHEN s.raters >= $min_people THEN (s.rating - s.raters * c.rating / c.raters) / (s.raters + 10) ELSE 0
    END::FLOAT AS rating,
    CASE
        WHEN s.tried >= $min_people THEN ln((s.cancelled + 3) / (s.tried * c.cancelled / c.tried + 3)) ELSE 0
    END::FLOAT AS cancellations,
    r.mean_log_km::FLOAT AS usual_log_km,
    sqrt(greatest(0.01, r.mean_square - power(r.mean_log_km, 2)))::FLOAT AS spread_log_km
FROM tenures AS t
INNER JOIN vantages AS v ON t.vantage = v.vantage
INNER JOIN expected AS e ON t.vantage = e.vantage AND t.restaurant_id = e.restaurant_id
INNER JOIN reaches AS r ON t.vantage = r.vantage AND t.restaurant_id = r.restaurant_id
LEFT JOIN sums AS s ON t.vantage = s.vantage AND t.restaurant_id = s.restaurant_id
LEFT JOIN sums AS c ON t.vantage = c.vantage AND c.restaurant_id IS NULL
