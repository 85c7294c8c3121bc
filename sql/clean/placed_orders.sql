-- Grain: one input row of orders, in its city and as it stood at the end of the run's day. ordered_at is in UTC.
WITH placed AS (
    SELECT o.*, r.city, coalesce(c.timezone, 'UTC') AS timezone, u.area AS home_area
    FROM raw_orders AS o
    LEFT JOIN restaurants AS r ON o.restaurant_id = r.restaurant_id
    LEFT JOIN cities AS c ON r.city = c.city
    LEFT JOIN users AS u ON o.user_id = u.user_id AND r.city = u.city
),

timed AS (
    SELECT
        *,
        CASE WHEN ordered_at_is_utc THEN ordered_at ELSE to_utc_timestamp(ordered_at, timezone) END AS utc_at,
        CASE WHEN ordered_at_is_utc THEN from_utc_timestamp(ordered_at, timezone) ELSE ordered_at END AS local_at,
        CASE WHEN updated_at_is_utc THEN updated_at ELSE to_utc_timestamp(updated_at, timezone) END AS utc_updated_at
    FROM placed
),

-- A copy that was updated after the day says only that the order had been placed by then.
as_it_stood AS (
    SELECT *, coalesce(from_utc_timestamp(utc_updated_at, timezone)::DATE > $day, false) AS is_updated_later
    FROM timed
)

SELECT
    file, line, order_id, user_id, restaurant_id, city, utc_at AS ordered_at, local_at, lat, lon, request_id,
    warning, is_updated_later,
    coalesce(area, home_area) AS area,
    CASE WHEN is_updated_later THEN 'delivered' ELSE coalesce(status, 'delivered') END AS status,
    CASE WHEN NOT is_updated_later THEN nullif(rating, 0) END AS rating,  -- Apps write 0 for "not rated".
    CASE WHEN NOT is_updated_later THEN utc_updated_at END AS updated_at,
    CASE
        WHEN local_at::DATE > $day THEN 'after the date of the run'
        WHEN problem IS NOT NULL THEN problem
        WHEN city IS NULL THEN 'restaurant_id is not in the restaurants table'
    END AS problem
FROM as_it_stood
