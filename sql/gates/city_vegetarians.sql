-- Grain: a city and a vegetarian of its live release, with whether `users` no longer calls them veg. Personal data.
-- A city's are those who live or have ordered in it, and those whom nothing ties to any city.
WITH placed AS (
    SELECT v.profiles, v.user_id, v.city FROM live_vegetarians AS v WHERE v.city IS NOT NULL
    UNION
    SELECT v.profiles, v.user_id, c.city
    FROM live_vegetarians AS v
    LEFT JOIN customer_cities AS c ON v.user_id = c.user_id
    WHERE c.city IS NOT NULL OR v.city IS NULL
)

SELECT DISTINCT l.city, p.user_id, u.user_id IS NULL AS is_lost
FROM live_profiles AS l
INNER JOIN placed AS p ON l.profiles = p.profiles AND coalesce(lower(p.city) = lower(l.city), true)
LEFT JOIN users AS u ON p.user_id = u.user_id AND u.diet = 'veg'
