-- Grain: an area and meal, with the local orders that its starter lists give way to.
-- Orders with no area are shared out evenly, and the whole city's row has them all.
WITH meals AS (
    SELECT
        snapshot, meal, sum(orders::DECIMAL(18, 8))::DOUBLE AS orders, sum(people) AS people,
        sum(orders) FILTER (WHERE area_key = '')::DOUBLE / greatest(1, count(*) - 1) AS unplaced
    FROM demand
    GROUP BY snapshot, meal
)

SELECT
    c.snapshot, nullif(a.area, '') AS area, c.meal,
    floor(CASE
        WHEN m.people < $min_people THEN 0
        WHEN c.area_key = '' THEN m.orders
        WHEN c.people < $min_people THEN m.unplaced
        ELSE m.unplaced + c.orders
    END)::INT AS orders
FROM demand AS c
INNER JOIN meals AS m ON c.snapshot = m.snapshot AND c.meal = m.meal
INNER JOIN areas AS a ON c.snapshot = a.snapshot AND c.area_key = a.area_key
