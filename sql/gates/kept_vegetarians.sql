-- Grain: a city with a live release: its vegetarians there, and how many of them `users` no longer calls veg.
-- A city's are those who live or have ordered in it, and those whom nothing ties to any city.
WITH placed AS (
    SELECT v.profiles, v.user_id, v.city FROM live_vegetarians AS v WHERE v.city IS NOT NULL
    UNION
    SELECT v.profiles, v.user_id, c.city
    FROM live_vegetarians AS v
    LEFT JOIN customer_cities AS c ON v.user_id = c.user_id
    WHERE c.city IS NOT NULL OR v.city IS NULL
),

counts AS (
    SELECT p.profiles, p.city, count(*) AS vegetarians, count(*) - count(u.user_id) AS lost
    FROM placed AS p
    LEFT JOIN users AS u ON p.user_id = u.user_id AND u.diet = 'veg'
    GROUP BY p.profiles, p.city
)

SELECT l.city, sum(c.vegetarians)::BIGINT AS vegetarians, sum(c.lost)::BIGINT AS lost
FROM live_profiles AS l
INNER JOIN counts AS c ON l.profiles = c.profiles AND coalesce(lower(c.city) = lower(l.city), true)
GROUP BY l.city
