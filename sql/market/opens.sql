-- Grain: a day's opens of a restaurant from one area at one meal. A person counts once a day, and not at all from the
-- day when they order there: such an open is part of ordering, or of ordering again.
WITH homes AS (
    SELECT user_id, city, min(lower(area)) AS area_key
    FROM orders
    SEMI JOIN actions USING (user_id)
    GROUP BY user_id, city
),

opened AS (
    SELECT
        a.city, a.day, a.user_id, a.restaurant_id, t.request_id IS NOT NULL AS is_from_view,
        coalesce(t.area_key, lower(u.area), h.area_key, '') AS area_key, coalesce(t.meal, m.meal) AS meal
    FROM actions AS a
    INNER JOIN city_horizons AS z ON a.city = z.city AND a.day >= z.first_day
    INNER JOIN cities AS c ON a.city = c.city
    INNER JOIN meal_hours AS m ON hour(from_utc_timestamp(a.acted_at, c.timezone)) = m.hour
    LEFT JOIN taps AS t ON a.user_id = t.user_id AND a.restaurant_id = t.restaurant_id AND a.acted_at = t.acted_at
    LEFT JOIN users AS u ON a.user_id = u.user_id AND a.city = u.city
    LEFT JOIN homes AS h ON a.user_id = h.user_id AND a.city = h.city
    ANTI JOIN orders AS o ON a.user_id = o.user_id AND a.restaurant_id = o.restaurant_id AND a.day >= o.day
    ANTI JOIN bursts AS b ON a.user_id = b.user_id
    ANTI JOIN skipped_days AS s ON a.city = s.city AND a.day = s.day
    WHERE a.kind = 'open'
    QUALIFY row_number() OVER (PARTITION BY a.user_id, a.restaurant_id, a.day ORDER BY a.acted_at) = 1
),

-- However much one person browses, they count for little at one restaurant, and for little in a day.
weighed AS (
    SELECT
        *,
        least(1, 10 / count(*) OVER (PARTITION BY user_id, day))
        / power(row_number() OVER (PARTITION BY user_id, restaurant_id ORDER BY day), 2) AS weight
    FROM opened
)

SELECT city, day, restaurant_id, area_key, meal, is_from_view, sum(weight::DECIMAL(18, 8))::DOUBLE AS opens
FROM weighed
GROUP BY city, day, restaurant_id, area_key, meal, is_from_view
