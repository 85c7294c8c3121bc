-- Grain: a card that was on screen, with what came of it by the end of the run's day.
WITH results AS (
    SELECT request_id, restaurant_id, shown_at, max(status) AS status  -- One delivered order makes the view a success.
    FROM attributions
    GROUP BY request_id, restaurant_id, shown_at
),

heavy_viewers AS (
    SELECT city, day, user_id, sum(cards) AS views
    FROM visits
    WHERE user_id IS NOT NULL
    GROUP BY city, day, user_id
    HAVING sum(cards) > $daily_view_cap
)

SELECT
    i.*,
    CASE
        WHEN r.status = 'delivered' THEN 'ordered'
        WHEN r.status = 'cancelled' THEN 'cancelled'
        WHEN (i.local_at + $attribution_minutes * INTERVAL 1 MINUTE)::DATE > $day THEN 'pending'
        ELSE 'missed'
    END AS outcome,
    -- The further a day goes past the cap, the less it weighs in all. A scraper's counts for next to nothing.
    coalesce(power($daily_view_cap / v.views, 2), 1)::DOUBLE AS weight
FROM cards AS i
LEFT JOIN results AS r ON i.request_id = r.request_id AND i.restaurant_id = r.restaurant_id AND i.shown_at = r.shown_at
LEFT JOIN heavy_viewers AS v ON i.city = v.city AND i.day = v.day AND i.user_id = v.user_id
WHERE i.day BETWEEN $from_day AND $to_day
