-- Grain: a row of `users`, for its contract to judge. They are picked as in sampled_orders.sql. Personal data.
WITH keyed AS NOT MATERIALIZED (
    SELECT *, coalesce(user_id, '') AS row_key FROM users
),

bounds AS (
    SELECT coalesce(city, '') AS city, min(birth_year) AS min_year, max(birth_year) AS max_year FROM users GROUP BY 1
),

picks AS (
    SELECT min(u.row_key) AS row_key
    FROM keyed AS u
    INNER JOIN bounds AS b ON coalesce(u.city, '') = b.city
    GROUP BY
        u.city, u.diet, u.signed_up_at IS NULL, u.area IS NULL, u.birth_year = b.min_year, u.birth_year = b.max_year
    UNION ALL
    -- A user's copies may be in two cities.
    SELECT min(row_key) FROM keyed
    SEMI JOIN (SELECT row_key FROM keyed GROUP BY row_key HAVING count(*) > 1) AS repeats USING (row_key)
    GROUP BY city
)

SELECT * FROM keyed
SEMI JOIN picks USING (row_key)
QUALIFY row_number() OVER (PARTITION BY city, user_id ORDER BY signed_up_at) <= 2
