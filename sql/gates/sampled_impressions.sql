-- Grain: a row of the run's day in `impressions`, for its contract to judge. They are chosen as in sampled_orders.sql.
-- Personal data.
WITH todays AS (
    SELECT * FROM impressions WHERE day = $day
),

bounds AS (
    SELECT
        city, min(lat) AS min_lat, max(lat) AS max_lat, min(lon) AS min_lon, max(lon) AS max_lon,
        min(position) AS min_position, max(position) AS max_position, min(weight) AS min_weight,
        max(weight) AS max_weight, min(propensity) AS min_propensity, max(propensity) AS max_propensity
    FROM todays
    GROUP BY city
),

repeats AS (
    SELECT city, request_id, restaurant_id, shown_at
    FROM (SELECT city, request_id, restaurant_id, shown_at FROM todays GROUP BY 1, 2, 3, 4 HAVING count(*) > 1)
    QUALIFY row_number() OVER (PARTITION BY city ORDER BY request_id, restaurant_id, shown_at) = 1
),

kinds AS (
    SELECT
        i.*,
        row_number() OVER (
            PARTITION BY
                i.city, i.outcome, i.request_id = r.request_id AND i.restaurant_id = r.restaurant_id AND i.shown_at = r.shown_at,
                i.request_id IS NULL, i.restaurant_id IS NULL, i.shown_at IS NULL, i.user_id IS NULL, i.area IS NULL,
                i.lat = b.min_lat, i.lat = b.max_lat, i.lon = b.min_lon, i.lon = b.max_lon,
                i.position = b.min_position, i.position = b.max_position, i.weight = b.min_weight, i.weight = b.max_weight,
                i.propensity = b.min_propensity, i.propensity = b.max_propensity
            ORDER BY i.request_id, i.restaurant_id, i.shown_at
        ) AS place_in_kind
    FROM todays AS i
    LEFT JOIN bounds AS b ON i.city = b.city
    LEFT JOIN repeats AS r ON i.city = r.city
)

SELECT * FROM kinds WHERE place_in_kind <= 2
