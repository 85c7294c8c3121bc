-- Grain: a user who declared something. Personal data.
SELECT user_id, city, area, diet, favourite_cuisines, gender, birth_year
FROM users
WHERE coalesce(area, diet, favourite_cuisines, gender, birth_year::TEXT) IS NOT NULL
