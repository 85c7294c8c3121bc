-- Grain: a restaurant with a closing time, which went on to deliver an order over a day after it.
SELECT DISTINCT r.city, r.restaurant_id
FROM restaurants AS r
INNER JOIN orders AS o ON r.restaurant_id = o.restaurant_id
WHERE o.status = 'delivered' AND o.ordered_at > r.closed_at + INTERVAL 1 DAY
