-- Grain: a row of `users`, for its contract to judge. They are picked as in sampled_orders.sql. Personal data.
WITH bounds AS (
    SELECT coalesce(city, '') AS city, min(birth_year) AS min_year, max(birth_year) AS max_year FROM users GROUP BY 1
),

picks AS (
    SELECT min(coalesce(u.user_id, '')) AS row_key
    FROM users AS u
    INNER JOIN bounds AS b ON coalesce(u.city, '') = b.city
    GROUP BY
        u.city, u.diet, u.signed_up_at IS NULL, u.area IS NULL, u.birth_year = b.min_year, u.birth_year = b.max_year
    UNION ALL
    -- A user's copies may be in two cities.
    SELECT min(user_id) FROM users
    WHERE user_id IN (SELECT user_id FROM users GROUP BY user_id HAVING count(*) > 1)
    GROUP BY city
),

picked AS (
    SELECT *, row_number() OVER (PARTITION BY city, user_id ORDER BY signed_up_at) AS copy
    FROM users
    WHERE coalesce(user_id, '') IN (SELECT row_key FROM picks)
)

SELECT * FROM picked WHERE copy <= 2
