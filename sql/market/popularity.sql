-- Grain: an area, meal and restaurant, with the share of that area and meal's orders that it would get on equal terms.
-- Four lifts multiply, from the city down to the cell. Each is (orders + k) / (expected + k), where `expected` already
-- holds the lifts above it. So a thin cell inherits from its area and city, and one order moves it by a fraction.
WITH in_city AS (
    SELECT
        vantage, restaurant_id,
        (sum(orders::DECIMAL(18, 8))::DOUBLE + $prior_orders)
        / (sum(expected::DECIMAL(18, 8))::DOUBLE + $prior_orders) AS appeal
    FROM expected_orders
    GROUP BY vantage, restaurant_id
),

at_meal AS (
    SELECT
        e.vantage, e.restaurant_id, e.meal, c.appeal,
        (sum(e.orders::DECIMAL(18, 8))::DOUBLE + $prior_orders)
        / (c.appeal * sum(e.expected::DECIMAL(18, 8))::DOUBLE + $prior_orders) AS meal_lift
    FROM expected_orders AS e
    INNER JOIN in_city AS c ON e.vantage = c.vantage AND e.restaurant_id = c.restaurant_id
    GROUP BY e.vantage, e.restaurant_id, e.meal, c.appeal
),

so_far AS (
    SELECT e.*, m.appeal, m.meal_lift, e.expected * m.appeal * m.meal_lift AS expected_here
    FROM expected_orders AS e
    INNER JOIN at_meal AS m ON e.vantage = m.vantage AND e.restaurant_id = m.restaurant_id AND e.meal = m.meal
),

-- An area or a cell with too few people gets no lift of its own, which would show what they ordered.
in_area AS (
    SELECT
        s.vantage, s.area_key, s.restaurant_id,
        (sum(s.orders::DECIMAL(18, 8))::DOUBLE + $prior_orders)
        / (sum(s.expected_here::DECIMAL(18, 8))::DOUBLE + $prior_orders) AS area_lift
    FROM so_far AS s
    INNER JOIN areas AS a ON s.vantage = a.vantage AND s.area_key = a.area_key
    WHERE a.area_key <> '' AND a.people >= $min_people
    GROUP BY s.vantage, s.area_key, s.restaurant_id
),

lifts AS (
    SELECT
        s.vantage, s.area_key, s.meal, s.restaurant_id, s.closeness, s.appeal, s.meal_lift,
        coalesce(a.area_lift, 1) AS area_lift,
        CASE
            WHEN a.area_lift IS NULL OR s.people < $min_people THEN 1
            ELSE (s.orders + $prior_orders) / (s.expected_here * a.area_lift + $prior_orders)
        END AS cell_lift
    FROM so_far AS s
    LEFT JOIN in_area AS a ON s.vantage = a.vantage AND s.area_key = a.area_key AND s.restaurant_id = a.restaurant_id
),

scores AS (
    SELECT *, closeness * appeal * meal_lift * area_lift * cell_lift AS score FROM lifts
),

totals AS (
    SELECT vantage, area_key, meal, sum(score::DECIMAL(18, 10))::DOUBLE AS score
    FROM scores
    GROUP BY vantage, area_key, meal
)

SELECT
    s.vantage, s.area_key, s.meal, s.restaurant_id,
    (s.score / t.score)::FLOAT AS share,
    s.closeness::FLOAT AS closeness,
    s.appeal::FLOAT AS appeal,
    s.meal_lift::FLOAT AS meal_lift,
    s.area_lift::FLOAT AS area_lift,
    s.cell_lift::FLOAT AS cell_lift
FROM scores AS s
INNER JOIN totals AS t ON s.vantage = t.vantage AND s.area_key = t.area_key AND s.meal = t.meal
