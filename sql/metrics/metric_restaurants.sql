-- Grain: a restaurant. It is new for 30 days from its listing, or from the launch if that is later.
WITH clocks AS (
    SELECT
        r.city, r.restaurant_id, greatest(r.listed_day, c.launch_date) AS start_day,
        from_utc_timestamp(r.closed_at, c.timezone)::DATE AS closed_day
    FROM restaurants AS r
    INNER JOIN cities AS c ON r.city = c.city
)

SELECT city, restaurant_id, start_day, closed_day, start_day + 30 AS established_day
FROM clocks
