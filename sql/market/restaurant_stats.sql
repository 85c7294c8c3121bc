-- Grain: a restaurant. Lifts are logs of ratios to the city, shrunk towards 0.
-- One row a customer first, so that one account cannot sink a rating or invent a following.
WITH customers AS (
    SELECT
        snapshot, restaurant_id, min(trust) AS trust,
        min(days_ago) FILTER (WHERE is_delivered) AS idle_days,
        max(is_repeat::INT) AS came_back,
        sum(rating::DECIMAL(18, 8))::DOUBLE / nullif(count(rating), 0) AS rating,
        count(*) FILTER (WHERE NOT is_delivered) / count(*) AS cancelled,
        sum(weight::DECIMAL(18, 8)) AS orders,
        sum(CASE WHEN is_first_order THEN weight ELSE 0 END::DECIMAL(18, 8)) AS firsts
    FROM seen_orders
    GROUP BY snapshot, restaurant_id, person
),

-- The row with no restaurant is the city's.
sums AS (
    SELECT
        snapshot, restaurant_id, min(idle_days) AS idle_days,
        sum(trust::DECIMAL(18, 8))::DOUBLE AS tried,
        sum(CASE WHEN idle_days IS NOT NULL THEN trust ELSE 0 END::DECIMAL(18, 8))::DOUBLE AS customers,
        sum((trust * came_back)::DECIMAL(18, 8))::DOUBLE AS came_back,
        sum(CASE WHEN rating IS NOT NULL THEN trust ELSE 0 END::DECIMAL(18, 8))::DOUBLE AS raters,
        sum((trust * rating)::DECIMAL(18, 8))::DOUBLE AS rating,
        sum((trust * cancelled)::DECIMAL(18, 8))::DOUBLE AS cancelled,
        sum(orders)::DOUBLE AS orders, sum(firsts)::DOUBLE AS firsts
    FROM customers
    GROUP BY GROUPING SETS ((snapshot, restaurant_id), (snapshot))
),

closed_since AS (
    SELECT s.snapshot, s.restaurant_id, count(*) AS days
    FROM sums AS s
    INNER JOIN snapshots AS v ON s.snapshot = v.snapshot
    INNER JOIN closed_days AS c ON s.restaurant_id = c.restaurant_id AND c.day <= v.last_day
    WHERE date_diff('day', c.day, v.last_day) < s.idle_days
    GROUP BY s.snapshot, s.restaurant_id
)

SELECT
    t.snapshot, t.restaurant_id,
    coalesce(s.orders, 0)::FLOAT AS orders,
    t.listed_share::FLOAT AS listed_share,
    t.fresh_share::FLOAT AS fresh_share,
    ln(1 + coalesce(s.customers, 0))::FLOAT AS customers,
    ln(1 + least(60, greatest(0, date_diff('day', t.start_day, v.last_day) + 1)))::FLOAT AS age,
    -- How many orders it would usually have had since its last one, on the days that it was open.
    ln(1 + coalesce((s.idle_days - coalesce(x.days, 0)) * s.orders / h.half_life, 0))::FLOAT AS idle,
    coalesce(ln((s.firsts + 5) / (s.orders * c.firsts / nullif(c.orders, 0) + 5)), 0)::FLOAT AS first_order_lift,
    coalesce(ln((s.came_back + 3) / (s.customers * c.came_back / nullif(c.customers, 0) + 3)), 0)::FLOAT AS repeat_lift,
    CASE
        WHEN s.raters >= $min_people THEN (s.rating - s.raters * c.rating / c.raters) / (s.raters + 5) ELSE 0
    END::FLOAT AS rating,
    CASE
        WHEN s.tried >= $min_people THEN ln((s.cancelled + 3) / (s.tried * c.cancelled / c.tried + 3)) ELSE 0
    END::FLOAT AS cancellations
FROM tenures AS t
INNER JOIN snapshots AS v ON t.snapshot = v.snapshot
INNER JOIN horizons AS h ON t.snapshot = h.snapshot
LEFT JOIN sums AS s ON t.snapshot = s.snapshot AND t.restaurant_id = s.restaurant_id
LEFT JOIN closed_since AS x ON t.snapshot = x.snapshot AND t.restaurant_id = x.restaurant_id
LEFT JOIN sums AS c ON t.snapshot = c.snapshot AND c.restaurant_id IS NULL
