-- Grain: a feed visit in the period: one request, with at least one card on screen.
-- Of the cards, opens and orders, the new_ columns count those of new restaurants.
WITH visits AS (
    SELECT
        i.city, i.request_id, min(i.day) AS day, min(i.user_id) AS user_id, min(i.shown_at) AS shown_at,
        (max(i.local_at) + $attribution_minutes * INTERVAL 1 MINUTE)::DATE > $day AS is_pending,
        count(*) AS cards,
        count(*) FILTER (WHERE i.day < r.established_day) AS new_cards,
        -- The exploration share is a share of the first ten places, and the random slice takes one of its slots.
        count(*) FILTER (WHERE i.position <= 10 AND i.source IS NOT NULL) AS top_cards,
        count(*) FILTER (WHERE i.position <= 10 AND i.source IN ('explore', 'random')) AS explore_cards,
        count(*) FILTER (WHERE i.position <= 10 AND i.source = 'starter') AS starter_cards
    FROM impressions AS i
    INNER JOIN metric_inputs AS p ON i.city = p.city AND i.day >= p.first_day
    INNER JOIN metric_restaurants AS r ON i.restaurant_id = r.restaurant_id
    GROUP BY i.city, i.request_id
),

-- A scraper's day would drag every rate down.
scrapers AS (
    SELECT city, day, user_id FROM visits GROUP BY city, day, user_id HAVING sum(cards) > $daily_view_cap
),

-- As an order does, an open belongs to the user's latest view of that restaurant within the window.
taps AS (
    SELECT i.city, i.request_id, i.restaurant_id, i.day < r.established_day AS is_new
    FROM actions AS a
    INNER JOIN metric_inputs AS p ON a.city = p.city AND a.day >= p.first_day
    INNER JOIN metric_restaurants AS r ON a.restaurant_id = r.restaurant_id
    INNER JOIN impressions AS i ON a.user_id = i.user_id AND a.restaurant_id = i.restaurant_id
    WHERE
        a.kind = 'open' AND a.acted_at >= i.shown_at
        AND a.acted_at <= i.shown_at + $attribution_minutes * INTERVAL 1 MINUTE
    QUALIFY row_number() OVER (
        PARTITION BY a.user_id, a.restaurant_id, a.acted_at ORDER BY i.shown_at DESC, i.request_id
    ) = 1
),

opened AS (
    SELECT city, request_id, count(*) AS opens, count(*) FILTER (WHERE is_new) AS new_opens
    FROM (SELECT DISTINCT city, request_id, restaurant_id, is_new FROM taps) AS t
    GROUP BY city, request_id
),

ordered AS (
    SELECT
        city, request_id, count(*) FILTER (WHERE is_delivered) AS orders,
        count(*) FILTER (WHERE is_delivered AND is_new_restaurant) AS new_orders
    FROM metric_orders
    WHERE request_id IS NOT NULL
    GROUP BY city, request_id
)

SELECT
    v.city, v.day, v.is_pending, v.cards, v.new_cards, v.top_cards, v.explore_cards, v.starter_cards,
    coalesce('user ' || v.user_id, 'guest ' || v.request_id) AS person,
    coalesce(v.shown_at <= c.first_at, true) AS is_new_user,
    v.user_id IS NOT NULL AND v.day >= p.opens_from AS has_known_opens,  -- A guest's actions are not kept.
    coalesce(t.opens, 0) AS opens, coalesce(t.new_opens, 0) AS new_opens,
    coalesce(o.orders, 0) AS orders, coalesce(o.new_orders, 0) AS new_orders,
    t.request_id IS NULL AND o.request_id IS NULL AS is_bounce
FROM visits AS v
INNER JOIN metric_inputs AS p ON v.city = p.city
LEFT JOIN opened AS t ON v.city = t.city AND v.request_id = t.request_id
LEFT JOIN ordered AS o ON v.city = o.city AND v.request_id = o.request_id
LEFT JOIN metric_customers AS c ON v.user_id = c.user_id
ANTI JOIN scrapers AS s ON v.city = s.city AND v.day = s.day AND v.user_id = s.user_id
