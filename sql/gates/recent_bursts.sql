-- Grain: a restaurant where new accounts were weighed down on the run's day or its eve: ratings come late.
SELECT
    b.city, b.restaurant_id, min(r.name) AS name,
    count(DISTINCT coalesce('user ' || o.user_id, 'guest ' || o.order_id)) AS accounts,
    count(*) FILTER (WHERE o.status = 'cancelled' OR o.rating <= 2) > count(*) / 2 AS is_hostile
FROM bursts AS b
INNER JOIN orders AS o
    ON b.day = o.day AND b.restaurant_id = o.restaurant_id AND b.user_id IS NOT DISTINCT FROM o.user_id
INNER JOIN restaurants AS r ON b.restaurant_id = r.restaurant_id
WHERE b.day >= $day - 1
GROUP BY b.city, b.restaurant_id
HAVING accounts >= 3
