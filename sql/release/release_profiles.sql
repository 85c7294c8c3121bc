-- Grain: a user with a profile in tonight's releases. Personal data.
-- A city that lost too many vegetarians is blocked, but the others publish. Its people must stay veg when they travel there.
WITH kept AS (
    SELECT user_id, min(city) AS city FROM doubted_vegetarians GROUP BY user_id
)

SELECT p.user_id, p.city, p.area, p.diet, p.favourite_cuisines, p.gender, p.birth_year
FROM profiles AS p
ANTI JOIN kept AS k ON p.user_id = k.user_id
UNION ALL
SELECT user_id, city, NULL, 'veg', NULL, NULL, NULL FROM kept
