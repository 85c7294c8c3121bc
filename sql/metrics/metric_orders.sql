-- Grain: an order in the period, with the card that led to it, if one did.
SELECT
    o.city, o.day, o.area, o.meal, o.restaurant_id, o.rating, a.request_id, a.shelf,
    coalesce('user ' || o.user_id, 'guest ' || o.order_id) AS person,
    o.status = 'delivered' AS is_delivered,
    coalesce(a.source = 'explore', false) AS is_explored,
    coalesce(o.ordered_at <= f.first_at, true) AS is_new_user,
    coalesce(a.shown_day, o.day) < r.established_day AS is_new_restaurant,
    o.day >= p.impressions_from AS can_be_traced
FROM orders AS o
INNER JOIN metric_inputs AS p ON o.city = p.city AND o.day >= p.first_day
INNER JOIN restaurant_clocks AS r ON o.restaurant_id = r.restaurant_id
LEFT JOIN attributions AS a ON o.city = a.city AND o.order_id = a.order_id AND a.day >= $metrics_from
LEFT JOIN metric_firsts AS f ON o.user_id = f.user_id
WHERE o.day >= $metrics_from
