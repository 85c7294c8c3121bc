-- Grain: one of the commonest sets of answers at sign-up, with the users in all cities who gave it.
SELECT diet, favourite_cuisines, count(*) AS users
FROM users
GROUP BY diet, favourite_cuisines
ORDER BY count(*) DESC, diet NULLS FIRST, favourite_cuisines NULLS FIRST
LIMIT 500
