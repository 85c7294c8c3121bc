-- Grain: a restaurant and an hour of the day, or a day of the week, with its orders then that followed no view.
-- The days are 24 for Monday to 30 for Sunday.
WITH placed AS (
    SELECT snapshot, restaurant_id, hour, 24 + date_diff('day', DATE '1900-01-01', day) % 7 AS weekday, weight
    FROM seen_orders
    WHERE is_delivered AND NOT is_from_view
)

SELECT snapshot, restaurant_id, coalesce(hour, weekday) AS hour, sum(weight::DECIMAL(18, 8))::DOUBLE AS orders
FROM placed
GROUP BY GROUPING SETS ((snapshot, restaurant_id, hour), (snapshot, restaurant_id, weekday))
