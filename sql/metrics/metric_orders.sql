-- Grain: an order in the period, with the card that led to it, if one did.
WITH cards AS (
    SELECT a.city, a.order_id, a.request_id, i.source, i.day
    FROM attributions AS a
    INNER JOIN impressions AS i ON a.request_id = i.request_id AND a.restaurant_id = i.restaurant_id
)

SELECT
    o.city, o.day, o.restaurant_id, o.rating, a.request_id,
    coalesce('user ' || o.user_id, 'guest ' || o.order_id) AS person,
    o.status = 'delivered' AS is_delivered,
    coalesce(a.source = 'explore', false) AS is_explored,
    coalesce(o.ordered_at <= c.first_at, true) AS is_new_user,
    coalesce(a.day, o.day) < r.established_day AS is_new_restaurant,
    o.day >= p.impressions_from AS can_be_traced
FROM orders AS o
INNER JOIN metric_inputs AS p ON o.city = p.city AND o.day >= p.first_day
INNER JOIN metric_restaurants AS r ON o.restaurant_id = r.restaurant_id
LEFT JOIN cards AS a ON o.city = a.city AND o.order_id = a.order_id
LEFT JOIN metric_customers AS c ON o.user_id = c.user_id
