-- Grain: a card that was on screen, with what came of it by the end of the run's day.
WITH results AS (
    SELECT request_id, restaurant_id, max(status) AS status  -- One delivered order makes the view a success.
    FROM attributions
    GROUP BY request_id, restaurant_id
),

heavy_viewers AS (
    SELECT city, day, user_id, count(*) AS views
    FROM impressions
    WHERE user_id IS NOT NULL
    GROUP BY city, day, user_id
    HAVING count(*) > $daily_view_cap
)

SELECT
    i.city, i.day, i.meal, i.request_id, i.restaurant_id, i.position, i.user_id, i.area, i.source, i.propensity,
    i.experiment, i.arm,
    -- The further a day goes past the cap, the less it weighs in all. A scraper's counts for next to nothing.
    coalesce(power($daily_view_cap / v.views, 2), 1)::DOUBLE AS weight,
    CASE
        WHEN r.status = 'delivered' THEN 'ordered'
        WHEN r.status = 'cancelled' THEN 'cancelled'
        WHEN (i.local_at + $attribution_minutes * INTERVAL 1 MINUTE)::DATE > $day THEN 'pending'
        ELSE 'missed'
    END AS outcome
FROM impressions AS i
LEFT JOIN results AS r ON i.request_id = r.request_id AND i.restaurant_id = r.restaurant_id
LEFT JOIN heavy_viewers AS v ON i.city = v.city AND i.day = v.day AND i.user_id = v.user_id
