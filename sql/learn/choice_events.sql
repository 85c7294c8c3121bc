-- Grain: something that goes with a sampled choice: a card that was on the same shelf, or what its user did that day
-- before the request. The latter fill the request's recent_ fields, oldest first.
WITH earlier_orders AS (
    SELECT c.snapshot, c.asker, o.ordered_at, o.restaurant_id
    FROM choices AS c
    INNER JOIN orders AS o ON c.user_id = o.user_id AND c.city = o.city AND c.day = o.day
    WHERE o.ordered_at < c.asked_at AND o.status = 'delivered'
),

events AS (
    SELECT snapshot, asker, 'order' AS kind, ordered_at AS happened_at, restaurant_id AS subject, NULL AS amount
    FROM earlier_orders
    UNION ALL
    SELECT
        c.snapshot, c.asker, a.kind, a.acted_at,
        CASE WHEN a.kind = 'open' THEN a.restaurant_id ELSE coalesce(a.text, a.restaurant_id) END, a.seconds
    FROM choices AS c
    INNER JOIN actions AS a ON c.user_id = a.user_id AND c.city = a.city AND c.day = a.day
    -- An order ends a visit, and what led up to it is spent.
    ANTI JOIN earlier_orders AS o ON c.snapshot = o.snapshot AND c.asker = o.asker AND a.acted_at <= o.ordered_at
    WHERE a.acted_at < c.asked_at
    UNION ALL
    SELECT c.snapshot, c.asker, 'card', i.shown_at, i.restaurant_id, power(i.position, -coalesce(p.exponent, $usual_exponent))
    FROM choices AS c
    INNER JOIN impressions AS i ON c.request_id = i.request_id AND c.city = i.city AND c.shelf = i.shelf
    LEFT JOIN position_decay AS p ON c.city = p.city AND c.shelf = p.shelf
    WHERE i.shown_at BETWEEN c.asked_at - INTERVAL 12 HOUR AND c.asked_at + INTERVAL 12 HOUR
)

SELECT snapshot, asker, kind, happened_at, subject, amount
FROM events
WHERE subject IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY snapshot, asker, kind ORDER BY happened_at DESC, amount DESC, subject) <= 40
