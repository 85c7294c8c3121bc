-- Grain: a user who gets a list of their own, with their bucket and what they have declared. Personal data.
SELECT
    l.snapshot, b.bucket, l.user_id, l.orders, l.meal, l.area, l.lat, l.lon,
    p.city AS home_city, p.area AS home_area, p.diet, p.favourite_cuisines, p.gender, p.birth_year
FROM listed_users AS l
INNER JOIN user_buckets AS b ON l.snapshot = b.snapshot AND l.user_id = b.user_id
LEFT JOIN release_profiles AS p ON l.user_id = p.user_id
