-- Grain: a row of the run's day in `actions`, for its contract to judge. They are picked as in sampled_orders.sql.
-- Personal data.
WITH todays AS (
    SELECT *, concat_ws(' ', user_id, acted_at::TEXT, kind, restaurant_id, text) AS row_key FROM actions WHERE day = $day
),

bounds AS (
    SELECT city, min(seconds) AS min_seconds, max(seconds) AS max_seconds FROM todays GROUP BY city
),

picks AS (
    SELECT min(a.row_key) AS row_key
    FROM todays AS a
    LEFT JOIN bounds AS b ON a.city = b.city
    GROUP BY
        a.city, a.kind, a.user_id IS NULL, a.acted_at IS NULL, a.restaurant_id IS NULL, a.text IS NULL,
        a.seconds = b.min_seconds, a.seconds = b.max_seconds
    UNION ALL
    SELECT min(row_key) FROM (SELECT city, row_key FROM todays GROUP BY city, row_key HAVING count(*) > 1) GROUP BY city
),

picked AS (
    SELECT *, row_number() OVER (PARTITION BY city, row_key ORDER BY seconds) AS copy
    FROM todays
    WHERE row_key IN (SELECT row_key FROM picks)
)

SELECT * FROM picked WHERE copy <= 2
