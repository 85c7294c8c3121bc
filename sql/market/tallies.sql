-- Grain: a kind of event in an area, meal and restaurant, decayed with age. `fresh` is mostly the last few days'.
-- A view is worth the attention that its shelf and position get, and `cards` are each restaurant's views as a plain count.
-- Orders and opens that followed a view are kinds of their own. The `order_again` shelf says nothing of general appeal.
WITH daily AS (
    SELECT
        d.city, d.day, 'views' AS kind, d.area_key, d.meal, d.restaurant_id,
        sum((d.exposure * p.level * power(d.position, -p.exponent))::DECIMAL(18, 8))::DOUBLE AS amount
    FROM views AS d
    INNER JOIN position_decay AS p ON d.city = p.city AND d.shelf = p.shelf
    ANTI JOIN skipped_days AS s ON d.city = s.city AND d.day = s.day
    WHERE d.settled > 0 AND p.level > 0
    GROUP BY d.city, d.day, d.area_key, d.meal, d.restaurant_id
    UNION ALL
    SELECT d.city, d.day, 'cards', '', min(d.meal), d.restaurant_id, sum(d.settled::DECIMAL(18, 8))::DOUBLE
    FROM views AS d
    ANTI JOIN skipped_days AS s ON d.city = s.city AND d.day = s.day
    WHERE d.shelf <> 'order_again'
    GROUP BY d.city, d.day, d.restaurant_id
    UNION ALL
    SELECT city, day, CASE WHEN is_from_view THEN 'viewed_opens' ELSE 'opens' END, area_key, meal, restaurant_id, opens
    FROM opens
),

events AS (
    SELECT
        v.snapshot, d.kind, d.area_key, d.meal, d.restaurant_id, date_diff('day', d.day, v.last_day) AS days_ago,
        d.amount * power(0.5, date_diff('day', d.day, v.last_day) / h.days) AS amount
    FROM snapshots AS v
    INNER JOIN half_lives AS h ON v.snapshot = h.snapshot
    INNER JOIN daily AS d ON v.city = d.city AND d.day BETWEEN v.first_day AND v.last_day
    INNER JOIN seen_restaurants AS r ON v.snapshot = r.snapshot AND d.restaurant_id = r.restaurant_id AND NOT r.is_hidden
    UNION ALL
    SELECT
        snapshot, CASE WHEN is_from_view THEN 'viewed_orders' ELSE 'orders' END, area_key, meal, restaurant_id, days_ago,
        -- A card sells several times as easily to someone who has ordered there before.
        CASE WHEN is_from_view AND is_repeat THEN weight / 3 ELSE weight END
    FROM seen_orders
    WHERE is_delivered AND NOT is_from_order_again
)

SELECT
    e.snapshot, e.kind, coalesce(a.area_key, '') AS area_key, e.meal, e.restaurant_id,
    sum(e.amount::DECIMAL(18, 8))::DOUBLE AS amount,
    sum((e.amount * power(0.5, e.days_ago / 4))::DECIMAL(18, 8))::DOUBLE AS fresh
FROM events AS e
LEFT JOIN areas AS a ON e.snapshot = a.snapshot AND e.area_key = a.area_key
GROUP BY e.snapshot, e.kind, coalesce(a.area_key, ''), e.meal, e.restaurant_id
