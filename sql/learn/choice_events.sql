-- Grain: something that goes with a sampled choice: a card that was on screen, or what its user did between the
-- vantage and the request. The latter fill the request's recent_ fields, oldest first.
WITH events AS (
    SELECT c.vantage, c.choice, 'order' AS kind, o.ordered_at AS happened_at, o.restaurant_id AS subject, NULL AS amount
    FROM choices AS c
    INNER JOIN vantages AS v ON c.vantage = v.vantage
    INNER JOIN orders AS o ON c.user_id = o.user_id AND c.city = o.city
    ANTI JOIN skipped_days AS s ON o.city = s.city AND o.day = s.day
    WHERE o.day > v.last_day AND o.ordered_at < c.asked_at AND o.status = 'delivered'
    UNION ALL
    SELECT
        c.vantage, c.choice, a.kind, a.acted_at,
        CASE WHEN a.kind = 'open' THEN a.restaurant_id ELSE coalesce(a.text, a.restaurant_id) END, a.seconds
    FROM choices AS c
    INNER JOIN actions AS a ON c.user_id = a.user_id AND c.city = a.city
    -- A live request carries one day of actions; older ones come from the release and count for less.
    WHERE a.acted_at < c.signals_until AND a.acted_at >= c.asked_at - INTERVAL 12 HOUR
    UNION ALL
    SELECT c.vantage, c.choice, 'card', i.shown_at, i.restaurant_id, power(i.position, -p.exponent)
    FROM choices AS c
    INNER JOIN impressions AS i ON c.request_id = i.request_id AND c.city = i.city
    INNER JOIN position_decay AS p ON c.city = p.city
    WHERE i.shown_at BETWEEN c.asked_at - INTERVAL 12 HOUR AND c.asked_at + INTERVAL 12 HOUR
)

SELECT vantage, choice, kind, happened_at, subject, amount
FROM events
WHERE subject IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY vantage, choice, kind ORDER BY happened_at DESC, amount DESC, subject) <= 40
