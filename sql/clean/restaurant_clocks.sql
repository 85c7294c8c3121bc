-- Grain: a restaurant, with its city's time zone. It is new for 30 days from its listing, or from the launch if that is later.
SELECT
    r.restaurant_id, r.city, c.timezone, z.fixed_minutes,
    greatest(r.listed_day, c.launch_date) AS start_day,
    greatest(r.listed_day, c.launch_date) + 30 AS established_day,
    from_utc_timestamp(r.closed_at, c.timezone)::DATE AS closed_day
FROM restaurants AS r
INNER JOIN cities AS c ON r.city = c.city
INNER JOIN known_zones AS z ON c.timezone = z.timezone
