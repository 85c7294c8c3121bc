-- Grain: a cohort and a restaurant: how much more the cohort orders there than its areas and meals would suggest.
-- A cohort is one declared attribute. A lift near 1 leaves the area's list as it is.
WITH members AS (
    SELECT v.snapshot, u.user_id, 'gender=' || u.gender AS cohort
    FROM snapshots AS v INNER JOIN users AS u ON v.city = u.city
    UNION ALL
    SELECT v.snapshot, u.user_id, 'diet=' || u.diet
    FROM snapshots AS v INNER JOIN users AS u ON v.city = u.city
    UNION ALL
    SELECT v.snapshot, u.user_id, 'age=' || least(3, greatest(0, floor((year(v.last_day) - u.birth_year - 15) / 10)))::INT
    FROM snapshots AS v INNER JOIN users AS u ON v.city = u.city
    WHERE u.birth_year IS NOT NULL
),

placed AS (
    SELECT m.snapshot, m.cohort, o.user_id, o.area_key, o.meal, o.restaurant_id, o.weight
    FROM members AS m
    INNER JOIN seen_orders AS o ON m.snapshot = o.snapshot AND m.user_id = o.user_id
    WHERE $cohorts AND m.cohort IS NOT NULL AND o.is_delivered
),

published AS (
    SELECT snapshot, cohort FROM placed GROUP BY snapshot, cohort HAVING count(DISTINCT user_id) >= 4 * $min_people
),

everyone AS (
    SELECT
        snapshot, area_key, meal, restaurant_id,
        sum(weight::DECIMAL(18, 8))::DOUBLE
        / nullif(sum(sum(weight::DECIMAL(18, 8))) OVER (PARTITION BY snapshot, area_key, meal)::DOUBLE, 0) AS share
    FROM seen_orders
    WHERE $cohorts AND is_delivered
    GROUP BY snapshot, area_key, meal, restaurant_id
),

demand AS (
    SELECT snapshot, cohort, area_key, meal, sum(weight::DECIMAL(18, 8))::DOUBLE AS orders
    FROM placed
    SEMI JOIN published USING (snapshot, cohort)
    GROUP BY snapshot, cohort, area_key, meal
),

expected AS (
    SELECT d.snapshot, d.cohort, e.restaurant_id, sum((d.orders * e.share)::DECIMAL(18, 8))::DOUBLE AS orders
    FROM demand AS d
    INNER JOIN everyone AS e ON d.snapshot = e.snapshot AND d.area_key = e.area_key AND d.meal = e.meal
    GROUP BY d.snapshot, d.cohort, e.restaurant_id
),

actual AS (
    SELECT snapshot, cohort, restaurant_id, sum(weight::DECIMAL(18, 8))::DOUBLE AS orders
    FROM placed
    GROUP BY snapshot, cohort, restaurant_id
)

SELECT
    e.snapshot, e.cohort, e.restaurant_id,
    ((coalesce(a.orders, 0) + 4 * $prior_orders) / (coalesce(e.orders, 0) + 4 * $prior_orders))::FLOAT AS lift
FROM expected AS e
LEFT JOIN actual AS a ON e.snapshot = a.snapshot AND e.cohort = a.cohort AND e.restaurant_id = a.restaurant_id
-- With only a few customers, a restaurant's lifts would spell out their attributes.
INNER JOIN restaurant_stats AS s ON e.snapshot = s.snapshot AND e.restaurant_id = s.restaurant_id
WHERE exp(s.customers) > $min_people + 0.5
