-- Grain: a city and a candidate of its random slots: how often it was picked, and how often an even draw would pick it.
WITH offers AS (
    SELECT city, restaurant_id AS picked, choices, unnest(string_split(candidates, ',')) AS candidate
    FROM drawn_slots
    WHERE source = 'random' AND fault IS NULL
)

SELECT
    city, candidate, count(*) FILTER (WHERE candidate = picked) AS picks,
    sum((1 / choices)::DECIMAL(18, 8))::DOUBLE AS expected
FROM offers
GROUP BY city, candidate
