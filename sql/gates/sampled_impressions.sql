-- Grain: a row of the run's day in `impressions`, for its contract to judge. They are picked as in sampled_orders.sql.
-- Personal data.
WITH todays AS (
    SELECT *, concat_ws(' ', request_id, restaurant_id) AS row_key FROM impressions WHERE day = $day
),

bounds AS (
    SELECT
        city, min(lat) AS min_lat, max(lat) AS max_lat, min(lon) AS min_lon, max(lon) AS max_lon,
        min(position) AS min_position, max(position) AS max_position, min(weight) AS min_weight,
        max(weight) AS max_weight, min(propensity) AS min_propensity, max(propensity) AS max_propensity
    FROM todays
    GROUP BY city
),

picks AS (
    SELECT min(i.row_key) AS row_key
    FROM todays AS i
    LEFT JOIN bounds AS b ON i.city = b.city
    GROUP BY
        i.city, i.outcome,
        i.request_id IS NULL, i.restaurant_id IS NULL, i.shown_at IS NULL, i.user_id IS NULL, i.area IS NULL,
        i.lat = b.min_lat, i.lat = b.max_lat, i.lon = b.min_lon, i.lon = b.max_lon,
        i.position = b.min_position, i.position = b.max_position, i.weight = b.min_weight, i.weight = b.max_weight,
        i.propensity = b.min_propensity, i.propensity = b.max_propensity
    UNION ALL
    SELECT min(row_key)
    FROM (SELECT city, row_key FROM todays GROUP BY city, row_key, shown_at HAVING count(*) > 1)
    GROUP BY city
),

picked AS (
    SELECT *, row_number() OVER (PARTITION BY city, row_key, shown_at ORDER BY position) AS copy
    FROM todays
    WHERE row_key IN (SELECT row_key FROM picks)
)

SELECT * FROM picked WHERE copy <= 2
