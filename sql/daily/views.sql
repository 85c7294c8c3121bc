-- Grain: a restaurant at a position of a shelf, in one area, meal, day and arm: its weighted views. Those that are `settled`
-- have had their whole window for an order. `exposure` is those by how well each suited its viewer, so that a restaurant
-- is neither credited for being shown to its likeliest customers nor blamed for being shown to everyone.
WITH weighed AS (
    SELECT
        city, day, restaurant_id, area, meal, position, experiment, arm, shelf, outcome, weight::DECIMAL(18, 8) AS weight,
        CASE WHEN outcome <> 'pending' THEN i.weight * affinity END::DECIMAL(18, 8) AS weighted_affinity
    FROM impressions AS i
),

cells AS (
    SELECT
        city, day, restaurant_id, coalesce(lower(area), '') AS area_key, meal, position, experiment, arm, shelf,
        sum(weight)::DOUBLE AS views,
        sum(weight) FILTER (WHERE outcome <> 'pending') AS settled,
        sum(weight) FILTER (WHERE outcome = 'ordered') AS ordered,
        sum(weight) FILTER (WHERE weighted_affinity IS NOT NULL) AS with_affinity,
        sum(weighted_affinity) AS affinity
    FROM weighed
    GROUP BY city, day, restaurant_id, coalesce(lower(area), ''), meal, position, experiment, arm, shelf
),

-- A card with no affinity counts as the day's average one does.
days AS (
    SELECT city, day, sum(affinity)::DOUBLE / nullif(sum(with_affinity)::DOUBLE, 0) AS affinity FROM cells GROUP BY city, day
)

SELECT
    c.city, c.day, c.restaurant_id, c.area_key, c.meal, c.position, c.experiment, c.arm, c.shelf, c.views,
    coalesce(c.settled::DOUBLE, 0) AS settled,
    coalesce(c.ordered::DOUBLE, 0) AS ordered,
    coalesce(c.settled::DOUBLE, 0)
    + coalesce(c.affinity::DOUBLE / nullif(d.affinity, 0) - c.with_affinity::DOUBLE, 0) AS exposure
FROM cells AS c
INNER JOIN days AS d ON c.city = d.city AND c.day = d.day
