-- Grain: a shelf of a visit in the period, with the opens and orders that its cards led to.
-- Of the cards, opens and orders, the new_ columns count those of new restaurants.
WITH seen AS (
    SELECT
        v.city, v.request_id, v.shelf, min(v.day) AS day, min(v.user_id) AS user_id, min(v.area) AS area,
        min(v.shown_at) AS shown_at, min(v.hour) AS hour, bool_or(v.is_pending) AS is_pending,
        sum(v.cards)::BIGINT AS cards, sum(v.new_cards)::BIGINT AS new_cards, sum(v.top_cards)::BIGINT AS top_cards,
        sum(v.explore_cards)::BIGINT AS explore_cards, sum(v.starter_cards)::BIGINT AS starter_cards
    FROM visits AS v
    INNER JOIN metric_inputs AS p ON v.city = p.city AND v.day >= p.first_day
    WHERE v.day >= $metrics_from
    GROUP BY v.city, v.request_id, v.shelf
),

-- A scraper's day would drag every rate down.
scrapers AS (
    SELECT city, day, user_id FROM seen GROUP BY city, day, user_id HAVING sum(cards) > $daily_view_cap
),

tapped AS (
    SELECT DISTINCT t.city, t.request_id, t.shelf, t.restaurant_id, t.is_new
    FROM taps AS t
    INNER JOIN metric_inputs AS p ON t.city = p.city AND t.day >= p.first_day
    WHERE t.day >= $metrics_from
),

opened AS (
    SELECT city, request_id, shelf, count(*) AS opens, count(*) FILTER (WHERE is_new) AS new_opens
    FROM tapped
    GROUP BY city, request_id, shelf
),

ordered AS (
    SELECT
        city, request_id, shelf, count(*) FILTER (WHERE is_delivered) AS orders,
        count(*) FILTER (WHERE is_delivered AND is_new_restaurant) AS new_orders
    FROM metric_orders
    WHERE request_id IS NOT NULL
    GROUP BY city, request_id, shelf
)

SELECT
    v.*, coalesce('user ' || v.user_id, 'guest ' || v.request_id) AS person,
    v.user_id IS NOT NULL AND v.day >= p.opens_from AS has_known_opens,  -- A guest's actions are not kept.
    coalesce(t.opens, 0) AS opens, coalesce(t.new_opens, 0) AS new_opens,
    coalesce(o.orders, 0) AS orders, coalesce(o.new_orders, 0) AS new_orders,
    t.request_id IS NULL AND o.request_id IS NULL AS is_bounce
FROM seen AS v
INNER JOIN metric_inputs AS p ON v.city = p.city
LEFT JOIN opened AS t ON v.city = t.city AND v.request_id = t.request_id AND v.shelf = t.shelf
LEFT JOIN ordered AS o ON v.city = o.city AND v.request_id = o.request_id AND v.shelf = o.shelf
ANTI JOIN scrapers AS s ON v.city = s.city AND v.day = s.day AND v.user_id = s.user_id
