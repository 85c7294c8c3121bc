-- Grain: a sampled request of the last two weeks, with a restaurant that did serve it. Personal data.
-- One a person and restaurant, and none from before the launch, when the orders are tests.
WITH events AS (
    SELECT city, day, order_id AS event_id, user_id, restaurant_id, ordered_at AS happened_at, local_at, area, lat, lon
    FROM orders
    WHERE status = 'delivered' AND day > $day - 14
    UNION ALL
    -- A city with next to no orders may still have visitors.
    SELECT i.city, i.day, i.request_id, i.user_id, i.restaurant_id, i.shown_at, i.local_at, i.area, i.lat, i.lon
    FROM impressions AS i
    SEMI JOIN totals AS t ON i.city = t.city AND t.orders < 20
    WHERE i.day = $day AND i.position = 1
),

served AS (
    SELECT
        e.city, e.restaurant_id, e.local_at, e.area, e.lat, e.lon,
        coalesce('user ' || e.user_id, 'guest ' || e.event_id) AS person,
        md5(e.event_id || e.restaurant_id) AS lot,
        coalesce(e.happened_at > r.closed_at + INTERVAL 1 DAY AND NOT r.is_delisted, false) AS was_closed
    FROM events AS e
    INNER JOIN cities AS c ON e.city = c.city AND e.day >= c.launch_date
    INNER JOIN restaurants AS r ON e.restaurant_id = r.restaurant_id
    ANTI JOIN skipped_days AS s ON e.city = s.city AND e.day = s.day
),

once_each AS (
    SELECT * FROM served
    QUALIFY row_number() OVER (
        PARTITION BY city, restaurant_id, person ORDER BY lot, local_at, area NULLS LAST, lat NULLS LAST, lon NULLS LAST
    ) = 1
)

SELECT
    city, row_number() OVER (PARTITION BY city ORDER BY lot, local_at, person) AS request,
    restaurant_id, local_at, area, lat, lon, was_closed
FROM once_each
QUALIFY request <= 200
