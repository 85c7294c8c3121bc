-- Grain: a row of the run's day in `actions`, for its contract to judge. They are chosen as in sampled_orders.sql.
-- Personal data.
WITH todays AS (
    SELECT * FROM actions WHERE day = $day
),

bounds AS (
    SELECT city, min(seconds) AS min_seconds, max(seconds) AS max_seconds FROM todays GROUP BY city
),

repeats AS (
    SELECT city, user_id, acted_at, kind, restaurant_id, text
    FROM (SELECT city, user_id, acted_at, kind, restaurant_id, text FROM todays GROUP BY 1, 2, 3, 4, 5, 6 HAVING count(*) > 1)
    QUALIFY row_number() OVER (
        PARTITION BY city ORDER BY user_id, acted_at, kind, restaurant_id NULLS LAST, text NULLS LAST
    ) = 1
),

kinds AS (
    SELECT
        a.*,
        row_number() OVER (
            PARTITION BY
                a.city, a.kind,
                a.user_id = r.user_id AND a.acted_at = r.acted_at AND a.restaurant_id IS NOT DISTINCT FROM r.restaurant_id
                AND a.text IS NOT DISTINCT FROM r.text,
                a.user_id IS NULL, a.acted_at IS NULL, a.restaurant_id IS NULL, a.text IS NULL,
                a.seconds = b.min_seconds, a.seconds = b.max_seconds
            ORDER BY a.user_id, a.acted_at, a.restaurant_id NULLS LAST, a.text NULLS LAST
        ) AS place_in_kind
    FROM todays AS a
    LEFT JOIN bounds AS b ON a.city = b.city
    LEFT JOIN repeats AS r ON a.city = r.city
)

SELECT * FROM kinds WHERE place_in_kind <= 2
