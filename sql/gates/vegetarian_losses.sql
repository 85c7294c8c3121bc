-- Grain: a city with vegetarians in its live release: how many, and how many of them `users` no longer calls veg.
SELECT city, count(*) AS vegetarians, sum(is_lost::INT)::BIGINT AS lost
FROM city_vegetarians
GROUP BY city
