-- Grain: a card that chance put in its slot, of the kinds and on the days in `slot_scope`, with what is wrong with it.
WITH cards AS (
    SELECT
        i.city, i.day, i.meal, i.request_id, i.restaurant_id, i.user_id, i.area, i.lat, i.lon, i.local_at, i.source,
        i.propensity, i.candidates, i.outcome, i.weight, string_split(i.candidates, ',') AS listed
    FROM impressions AS i
    INNER JOIN slot_scope AS s ON i.city = s.city AND i.source = s.source AND i.day BETWEEN s.first_day AND s.last_day
)

SELECT
    city, day, meal, request_id, restaurant_id, user_id, area, lat, lon, local_at, source, propensity, candidates,
    outcome, weight, array_length(listed) AS choices,
    CASE
        WHEN coalesce(propensity, 0) = 0 THEN 'no_propensity'
        WHEN candidates IS NULL THEN 'no_candidates'
        WHEN NOT list_contains(listed, restaurant_id) THEN 'not_a_candidate'
        -- The slack is for a propensity that was rounded to four places.
        WHEN source = 'random' AND abs(propensity - 1 / array_length(listed)) > 0.00006 + 0.01 * propensity THEN 'uneven'
    END AS fault
FROM cards
