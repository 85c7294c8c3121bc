-- Grain: a city that lost too many vegetarians to believe, and one of those it lost. Personal data.
SELECT v.city, v.user_id
FROM city_vegetarians AS v
SEMI JOIN doubted_cities AS d ON v.city = d.city
WHERE v.is_lost
