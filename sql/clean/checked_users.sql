-- Grain: one input row of users. A user outside the calendar's cities is kept with no city: their diet still counts.
WITH placed AS (
    SELECT
        u.file, u.line, u.user_id, c.city, u.area, u.diet, u.favourite_cuisines, lower(u.gender) AS gender,
        u.birth_year, u.problem,
        coalesce(u.warning, CASE WHEN u.city IS NOT NULL AND c.city IS NULL THEN 'city is not in the cities table' END)
            AS warning,
        CASE
            WHEN u.signed_up_at_is_utc THEN u.signed_up_at
            ELSE to_utc_timestamp(u.signed_up_at, coalesce(c.timezone, 'UTC'))
        END AS signed_up_at,
        CASE
            WHEN u.updated_at_is_utc THEN u.updated_at ELSE to_utc_timestamp(u.updated_at, coalesce(c.timezone, 'UTC'))
        END AS updated_at
    FROM raw_users AS u
    LEFT JOIN city_spellings AS w ON u.city = w.written
    LEFT JOIN cities AS c ON w.city = c.city
)

SELECT
    file, line, user_id, city, signed_up_at, area, diet, favourite_cuisines, gender, birth_year, warning,
    CASE
        WHEN problem IS NOT NULL THEN problem
        -- Between copies the newest wins, and then veg. The rest only breaks ties.
        WHEN row_number() OVER (
            PARTITION BY user_id, problem
            ORDER BY
                updated_at DESC NULLS LAST, diet DESC NULLS LAST, signed_up_at NULLS LAST, city NULLS LAST, area NULLS LAST,
                favourite_cuisines NULLS LAST, gender NULLS LAST, birth_year NULLS LAST
        ) > 1 THEN 'duplicate'
        ELSE 'kept'
    END AS row_status
FROM placed
