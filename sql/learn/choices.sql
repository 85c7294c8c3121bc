-- Grain: a sampled order from the days after a snapshot, as the request that led to it.
-- Where it followed a view, the request is that view's. Hashes make the sample the same on every run and engine.
WITH candidates AS (
    SELECT
        v.snapshot, w.quota, w.salt, v.city, o.order_id, o.user_id, o.restaurant_id, a.request_id, a.shelf,
        coalesce('user ' || o.user_id, 'guest ' || o.order_id) AS person, coalesce(a.shown_day, o.day) AS day,
        coalesce(a.shown_at, o.ordered_at) AS asked_at,
        coalesce(a.area, o.area) AS area, coalesce(a.lat, o.lat) AS lat, coalesce(a.lon, o.lon) AS lon
    FROM snapshots AS v
    INNER JOIN windows AS w ON v.snapshot = w.snapshot
    INNER JOIN orders AS o ON v.city = o.city AND o.day > v.last_day AND o.day <= w.last_day
    INNER JOIN seen_restaurants AS r ON v.snapshot = r.snapshot AND o.restaurant_id = r.restaurant_id
    LEFT JOIN attributions AS a ON o.city = a.city AND o.order_id = a.order_id
    ANTI JOIN skipped_days AS s ON o.city = s.city AND o.day = s.day
    ANTI JOIN bursts AS b ON o.user_id = b.user_id
    WHERE o.status = 'delivered' AND (a.request_id IS NULL OR w.takes_views)
),

-- One busy account must not fill the sample. What is busy follows the log: it is several times the usual customer.
caps AS (
    SELECT snapshot, 5 * median(orders) AS cap
    FROM (SELECT snapshot, count(*) AS orders FROM candidates GROUP BY snapshot, person)
    GROUP BY snapshot
),

numbered AS (
    SELECT c.*, k.cap, row_number() OVER (PARTITION BY c.snapshot, c.person ORDER BY md5(c.salt || c.order_id)) AS turn
    FROM candidates AS c
    INNER JOIN caps AS k ON c.snapshot = k.snapshot
),

sampled AS (
    SELECT *
    FROM numbered
    WHERE turn <= cap
    QUALIFY row_number() OVER (PARTITION BY snapshot ORDER BY md5(order_id || salt)) <= quota
),

-- With no view to date the request, the feed was asked for just before the open that is part of ordering.
last_opens AS (
    SELECT c.snapshot, c.order_id, max(a.acted_at) AS acted_at
    FROM sampled AS c
    INNER JOIN actions AS a ON c.user_id = a.user_id AND c.restaurant_id = a.restaurant_id
    WHERE
        c.request_id IS NULL AND a.kind = 'open'
        AND a.acted_at BETWEEN c.asked_at - $attribution_minutes * INTERVAL 1 MINUTE AND c.asked_at
    GROUP BY c.snapshot, c.order_id
)

SELECT
    c.snapshot, c.order_id AS asker, c.city, c.user_id, c.restaurant_id, c.request_id, c.shelf, c.day,
    coalesce(l.acted_at, c.asked_at) AS asked_at, c.area, c.lat, c.lon
FROM sampled AS c
LEFT JOIN last_opens AS l ON c.snapshot = l.snapshot AND c.order_id = l.order_id
