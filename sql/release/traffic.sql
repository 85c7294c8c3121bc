-- Grain: one of the first ten positions of the feed shelf, in a city with impressions in the last three days:
-- its cards on screen, a day.
WITH recent AS (
    SELECT * FROM views WHERE day > $day - 3 AND position <= 10 AND shelf = 'feed'
),

totals AS (
    SELECT city, count(DISTINCT day) AS days, count(arm) > 0 AS has_arms FROM recent GROUP BY city
)

SELECT r.city, r.position, sum(r.views::DECIMAL(18, 8))::DOUBLE / t.days AS daily_cards, t.has_arms
FROM recent AS r
INNER JOIN totals AS t ON r.city = t.city
GROUP BY r.city, r.position, t.days, t.has_arms
