-- Grain: a city with impressions in the last three days: the cards that reach a screen in the first ten positions, a day.
SELECT city, sum(views::DECIMAL(18, 8))::DOUBLE / count(DISTINCT day) AS daily_cards, count(arm) > 0 AS has_arms
FROM views
WHERE day > $day - 3 AND position <= 10
GROUP BY city
