-- Grain: a row of `users`, for its contract to judge. They are chosen as in sampled_orders.sql. Personal data.
WITH bounds AS (
    SELECT coalesce(city, '') AS city, min(birth_year) AS min_year, max(birth_year) AS max_year FROM users GROUP BY 1
),

-- A user's copies may be in two cities.
repeats AS (
    SELECT DISTINCT min(user_id) AS user_id
    FROM users
    SEMI JOIN (SELECT user_id FROM users GROUP BY user_id HAVING count(*) > 1) AS repeated USING (user_id)
    GROUP BY city
),

kinds AS (
    SELECT
        u.*,
        row_number() OVER (
            PARTITION BY
                u.city, u.diet, r.user_id, u.user_id IS NULL, u.signed_up_at IS NULL, u.area IS NULL,
                u.birth_year = b.min_year, u.birth_year = b.max_year
            ORDER BY u.user_id
        ) AS place_in_kind
    FROM users AS u
    INNER JOIN bounds AS b ON coalesce(u.city, '') = b.city
    LEFT JOIN repeats AS r ON u.user_id = r.user_id
)

SELECT * FROM kinds WHERE place_in_kind <= 2
