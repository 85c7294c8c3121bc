-- Grain: a restaurant at a position of a shelf, in one area, meal, day and arm: its weighted views. Those that are `settled` have had
-- their whole window for an order.
SELECT
    city, day, restaurant_id, coalesce(lower(area), '') AS area_key, meal, position, experiment, arm, shelf,
    sum(weight::DECIMAL(18, 8))::DOUBLE AS views,
    sum(CASE WHEN outcome <> 'pending' THEN weight ELSE 0 END::DECIMAL(18, 8))::DOUBLE AS settled,
    sum(CASE WHEN outcome = 'ordered' THEN weight ELSE 0 END::DECIMAL(18, 8))::DOUBLE AS ordered
FROM impressions
GROUP BY city, day, restaurant_id, coalesce(lower(area), ''), meal, position, experiment, arm, shelf
