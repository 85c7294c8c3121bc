-- Grain: a row of the run's day in `orders`, for its contract to judge. Personal data.
-- Each city gives two rows of every kind: each set of nulls, each word, each number's least and greatest, and a repeated
-- key. So if any row breaks a term of the contract, a sampled row of its city does.
WITH todays AS (
    SELECT * FROM orders WHERE day = $day
),

bounds AS (
    SELECT
        city, min(lat) AS min_lat, max(lat) AS max_lat, min(lon) AS min_lon, max(lon) AS max_lon,
        min(rating) AS min_rating, max(rating) AS max_rating
    FROM todays
    GROUP BY city
),

repeats AS (
    SELECT city, min(order_id) AS order_id
    FROM (SELECT city, order_id FROM todays GROUP BY city, order_id HAVING count(*) > 1)
    GROUP BY city
),

kinds AS (
    SELECT
        o.*,
        row_number() OVER (
            PARTITION BY
                o.city, o.status, o.meal, o.order_id = r.order_id,
                o.order_id IS NULL, o.user_id IS NULL, o.restaurant_id IS NULL, o.ordered_at IS NULL, o.area IS NULL,
                o.request_id IS NULL,
                o.lat = b.min_lat, o.lat = b.max_lat, o.lon = b.min_lon, o.lon = b.max_lon,
                o.rating = b.min_rating, o.rating = b.max_rating
            ORDER BY o.order_id
        ) AS place_in_kind
    FROM todays AS o
    LEFT JOIN bounds AS b ON o.city = b.city
    LEFT JOIN repeats AS r ON o.city = r.city
)

SELECT * FROM kinds WHERE place_in_kind <= 2
