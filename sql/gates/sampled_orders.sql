-- Grain: a row of the run's day in `orders`, for its contract to judge. Personal data.
-- Each city gives a row of every kind: each set of nulls, each word, and each number's least and greatest. It also gives
-- the copies of a repeated key. So if any row breaks the contract, a sampled row of its city does.
WITH todays AS (
    SELECT *, coalesce(order_id, '') AS row_key FROM orders WHERE day = $day
),

bounds AS (
    SELECT
        city, min(lat) AS min_lat, max(lat) AS max_lat, min(lon) AS min_lon, max(lon) AS max_lon,
        min(rating) AS min_rating, max(rating) AS max_rating
    FROM todays
    GROUP BY city
),

-- Picking keys by grouping costs a fraction of what numbering the whole rows would.
picks AS (
    SELECT min(o.row_key) AS row_key
    FROM todays AS o
    LEFT JOIN bounds AS b ON o.city = b.city
    GROUP BY
        o.city, o.status, o.meal,
        o.user_id IS NULL, o.restaurant_id IS NULL, o.ordered_at IS NULL, o.area IS NULL, o.request_id IS NULL,
        o.lat = b.min_lat, o.lat = b.max_lat, o.lon = b.min_lon, o.lon = b.max_lon,
        o.rating = b.min_rating, o.rating = b.max_rating
    UNION ALL
    SELECT min(row_key) FROM (SELECT city, row_key FROM todays GROUP BY city, row_key HAVING count(*) > 1) GROUP BY city
),

picked AS (
    SELECT *, row_number() OVER (PARTITION BY city, order_id ORDER BY ordered_at) AS copy
    FROM todays
    WHERE row_key IN (SELECT row_key FROM picks)
)

SELECT * FROM picked WHERE copy <= 2
