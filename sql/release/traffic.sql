-- Grain: a city with impressions in the last three days: the cards that reach a screen in the first ten positions, a day.
SELECT city, sum(weight::DECIMAL(18, 8))::DOUBLE / count(DISTINCT day) AS daily_cards, count(arm) AS cards_with_arm
FROM views
WHERE day > $day - 3 AND position <= 10
GROUP BY city
