-- Grain: a sampled order from the days after a vantage, as the request that led to it.
-- Where it followed a view, the request is that view's. Hashes make the sample the same on every run and engine.
WITH candidates AS (
    SELECT
        v.vantage, w.quota, w.salt, v.city, o.order_id, o.user_id, o.restaurant_id, a.request_id,
        coalesce(a.shown_at, o.ordered_at) AS asked_at,
        -- With no view to date the request, the taps just before the order would give its answer away.
        coalesce(a.shown_at, o.ordered_at - $attribution_minutes * INTERVAL 1 MINUTE) AS signals_until,
        coalesce(a.area, o.area) AS area, coalesce(a.lat, o.lat) AS lat, coalesce(a.lon, o.lon) AS lon
    FROM vantages AS v
    INNER JOIN windows AS w ON v.vantage = w.vantage
    INNER JOIN orders AS o ON v.city = o.city AND o.day > v.last_day AND o.day <= w.last_day
    INNER JOIN seen_restaurants AS r ON v.vantage = r.vantage AND o.restaurant_id = r.restaurant_id
    LEFT JOIN attributions AS a ON o.city = a.city AND o.order_id = a.order_id
    ANTI JOIN skipped_days AS s ON o.city = s.city AND o.day = s.day
    WHERE o.status = 'delivered'
    -- One busy account must not fill the sample.
    QUALIFY row_number() OVER (
        PARTITION BY v.vantage, coalesce('user ' || o.user_id, 'guest ' || o.order_id)
        ORDER BY md5(w.salt || o.order_id)
    ) <= 4
)

SELECT
    c.vantage,
    row_number() OVER (PARTITION BY c.vantage ORDER BY md5(c.order_id || c.salt)) AS choice,
    c.city, c.order_id, c.user_id, c.restaurant_id, c.request_id, c.asked_at, c.signals_until, c.area, c.lat, c.lon
FROM candidates AS c
QUALIFY choice <= quota
