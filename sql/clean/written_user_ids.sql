-- Grain: a user id as a file spells it. Personal data.
SELECT file, line, user_id AS id, true AS is_listed, coalesce(diet = 'veg', false) AS is_veg FROM raw_users
UNION ALL
SELECT file, line, user_id, false, false FROM ids_of_orders
UNION ALL
SELECT file, line, user_id, false, false FROM ids_of_actions
