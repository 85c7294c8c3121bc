-- Grain: a restaurant and a day on which it delivered, from four weeks before the first slot that is replayed.
SELECT restaurant_id, day, count(DISTINCT coalesce('user ' || user_id, 'guest ' || order_id)) AS customers
FROM orders
WHERE status = 'delivered' AND day >= (SELECT min(day) - 28 FROM drawn_slots)
GROUP BY restaurant_id, day
