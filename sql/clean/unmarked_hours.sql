-- Grain: a day and an hour, read both ways. Counts the orders whose time has no offset, one a customer, day and hour.
WITH unmarked AS (
    SELECT DISTINCT
        coalesce(o.user_id, o.order_id) AS customer,
        o.ordered_at::DATE AS day,
        hour(o.ordered_at) AS hour_as_written,
        hour(from_utc_timestamp(o.ordered_at, r.timezone)) AS hour_if_utc
    FROM raw_orders AS o
    INNER JOIN restaurant_clocks AS r ON o.restaurant_id = r.restaurant_id
    WHERE NOT o.ordered_at_is_utc AND o.ordered_at::DATE <= $day
)

SELECT day, hour_as_written, hour_if_utc, count(*) AS orders
FROM unmarked
GROUP BY day, hour_as_written, hour_if_utc
