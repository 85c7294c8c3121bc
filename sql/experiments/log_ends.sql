-- Grain: a city with impressions: the last two weeks of its log. A fault that has been mended since is old news.
SELECT city, greatest(min(day), max(day) - 13) AS first_day, max(day) AS last_day
FROM impressions
GROUP BY city
