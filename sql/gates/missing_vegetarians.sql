-- Grain: one row: how many vegetarians of the live releases `users` no longer calls veg. On most nights it is 0.
SELECT count(*) AS missing
FROM live_vegetarians AS v
ANTI JOIN users AS u ON v.user_id = u.user_id AND u.diet = 'veg'
