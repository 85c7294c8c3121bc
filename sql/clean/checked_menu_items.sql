-- Grain: one input row of menu_items.
SELECT
    m.file, m.line, m.restaurant_id, m.name, m.price, m.diet, m.warning,
    CASE
        WHEN m.problem IS NOT NULL THEN m.problem
        WHEN r.restaurant_id IS NULL THEN 'restaurant_id is not in the restaurants table'
        WHEN row_number() OVER (PARTITION BY m.restaurant_id, m.name, m.price, m.diet, m.problem ORDER BY m.file, m.line) > 1
            THEN 'duplicate'
        ELSE 'kept'
    END AS row_status
FROM raw_menu_items AS m
LEFT JOIN restaurants AS r ON m.restaurant_id = r.restaurant_id
