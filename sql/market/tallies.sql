-- Grain: a kind of event in an area, meal and restaurant, decayed with age. `fresh` is mostly the last few days'.
-- A view is worth the attention that its shelf and position get, and `cards` are each restaurant's views as a plain count.
-- Orders and opens that followed a view are kinds of their own. The `order_again` shelf says nothing of general appeal.
WITH browsed AS (
    SELECT
        v.snapshot, 'views' AS kind, v.area_key, v.meal, v.restaurant_id,
        v.exposure::DOUBLE * b.decay * p.level * power(v.position, -p.exponent) AS amount,
        v.fresh::DOUBLE * b.decay * b.freshness * p.level * power(v.position, -p.exponent) AS fresh
    FROM view_state AS v
    INNER JOIN horizons AS b ON v.snapshot = b.snapshot
    INNER JOIN position_decay AS p ON b.city = p.city AND v.shelf = p.shelf
    WHERE v.exposure > 0 AND p.level > 0
    UNION ALL
    SELECT v.snapshot, 'cards', '', min(v.meal), v.restaurant_id, sum(v.cards)::DOUBLE * b.decay, 0
    FROM view_state AS v
    INNER JOIN horizons AS b ON v.snapshot = b.snapshot
    WHERE v.shelf <> 'order_again'
    GROUP BY v.snapshot, b.decay, v.restaurant_id
    UNION ALL
    SELECT
        h.snapshot, CASE WHEN o.is_from_view THEN 'viewed_opens' ELSE 'opens' END, o.area_key, o.meal, o.restaurant_id,
        o.opens * power(0.5, date_diff('day', o.day, h.last_day) / h.half_life),
        o.opens * power(0.5, date_diff('day', o.day, h.last_day) * (1 / h.half_life + 1 / 4))
    FROM opens AS o
    INNER JOIN horizons AS h ON o.city = h.city AND o.day BETWEEN h.first_day AND h.last_day
),

sold AS (
    SELECT
        snapshot, CASE WHEN is_from_view THEN 'viewed_orders' ELSE 'orders' END AS kind, area_key, meal, restaurant_id, days_ago,
        -- A card sells several times as easily to someone who has ordered there before.
        CASE WHEN is_from_view AND is_repeat THEN weight / 3 ELSE weight END AS amount
    FROM seen_orders
    WHERE is_delivered AND NOT is_from_order_again
),

events AS (
    SELECT b.*
    FROM browsed AS b
    INNER JOIN seen_restaurants AS r ON b.snapshot = r.snapshot AND b.restaurant_id = r.restaurant_id AND NOT r.is_hidden
    UNION ALL
    SELECT snapshot, kind, area_key, meal, restaurant_id, amount, amount * power(0.5, days_ago / 4) FROM sold
)

SELECT
    e.snapshot, e.kind, coalesce(a.area_key, '') AS area_key, e.meal, e.restaurant_id,
    sum(e.amount::DECIMAL(18, 8))::DOUBLE AS amount, sum(e.fresh::DECIMAL(18, 8))::DOUBLE AS fresh
FROM events AS e
LEFT JOIN areas AS a ON e.snapshot = a.snapshot AND e.area_key = a.area_key
GROUP BY e.snapshot, e.kind, coalesce(a.area_key, ''), e.meal, e.restaurant_id
