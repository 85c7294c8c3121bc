-- Grain: a person's day at a restaurant, in a city that a snapshot sees. A guest's order is a person. Personal data.
WITH accounts AS (
    SELECT user_id, min(day) AS first_day FROM orders WHERE user_id IS NOT NULL GROUP BY user_id
)

SELECT
    o.city, o.day, o.restaurant_id, o.user_id,
    date_diff('day', DATE '2000-01-01', o.day) AS day_number,
    date_diff('day', DATE '2000-01-01', o.day) * 1440 + min(hour(o.local_at) * 60 + minute(o.local_at)) AS at_minute,
    -- By its first order and not its sign-up, since accounts can be made long before they are used.
    coalesce(date_diff('day', min(a.first_day), o.day) < 7, true)::INT AS is_new,
    max(coalesce(o.status = 'cancelled' OR o.rating <= 2, false)::INT) AS complained,
    max((o.status = 'delivered')::INT) AS was_served
FROM orders AS o
LEFT JOIN accounts AS a ON o.user_id = a.user_id
-- A day is judged against the four weeks before it.
INNER JOIN city_horizons AS h ON o.city = h.city AND o.day >= h.first_day - 28
ANTI JOIN skipped_days AS s ON o.city = s.city AND o.day = s.day
GROUP BY o.city, o.day, o.restaurant_id, o.user_id, CASE WHEN o.user_id IS NULL THEN o.order_id END
