-- Grain: a restaurant at a position of a shelf, in one area and meal: all its views that a snapshot sees, weighed by age.
-- It is the state that was carried over, with the days that have come and without those that have gone or changed.
-- Decimals add and subtract exactly, so the result is that of summing every day afresh.
WITH changes AS (
    SELECT d.*, v.area_key, v.meal, v.restaurant_id, v.shelf, v.position, v.settled, v.exposure, v.ordered
    FROM views AS v
    INNER JOIN view_days AS d ON v.city = d.city AND v.day = d.day AND d.sign = 1
    UNION ALL
    SELECT d.*, v.area_key, v.meal, v.restaurant_id, v.shelf, v.position, v.settled, v.exposure, v.ordered
    FROM dropped_views AS v
    INNER JOIN view_days AS d ON v.city = d.city AND v.day = d.day AND d.sign = -1
),

terms AS (
    SELECT
        snapshot, area_key, meal, restaurant_id, shelf, position, sign AS terms,
        (settled * weight)::DECIMAL(18, 6) AS cards, (exposure * weight)::DECIMAL(18, 6) AS exposure,
        (exposure * weight * freshness)::DECIMAL(18, 6) AS fresh, (ordered * weight)::DECIMAL(18, 6) AS ordered
    FROM changes
    UNION ALL
    SELECT h.snapshot, area_key, meal, restaurant_id, shelf, position, terms, cards, exposure, fresh, ordered
    FROM carried_views AS c
    INNER JOIN horizons AS h ON c.city = h.city
)

SELECT
    snapshot, area_key, meal, restaurant_id, shelf, position, sum(terms)::INT AS terms, sum(cards)::DECIMAL(18, 6) AS cards,
    sum(exposure)::DECIMAL(18, 6) AS exposure, sum(fresh)::DECIMAL(18, 6) AS fresh, sum(ordered)::DECIMAL(18, 6) AS ordered
FROM terms AS t
GROUP BY snapshot, area_key, meal, restaurant_id, shelf, position
HAVING sum(t.terms) > 0
