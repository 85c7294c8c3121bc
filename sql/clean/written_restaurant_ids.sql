-- Grain: a restaurant id as a file spells it.
SELECT file, line, restaurant_id AS id, true AS is_listed, false AS is_veg FROM raw_restaurants
UNION ALL
SELECT file, line, restaurant_id, false, false FROM ids_of_orders
UNION ALL
SELECT file, line, restaurant_id, false, false FROM ids_of_actions
