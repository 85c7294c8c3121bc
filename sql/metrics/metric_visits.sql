-- Grain: a visit in the period: one request, with at least one card on screen on any shelf.
WITH whole AS (
    SELECT
        city, min(day) AS day, min(user_id) AS user_id, min(person) AS person, min(area) AS area, min(hour) AS hour,
        min(shown_at) AS shown_at, bool_or(is_pending) AS is_pending, bool_and(has_known_opens) AS has_known_opens,
        bool_and(is_bounce) AS is_bounce, sum(cards)::BIGINT AS cards, sum(new_cards)::BIGINT AS new_cards,
        sum(opens)::BIGINT AS opens, sum(new_opens)::BIGINT AS new_opens,
        sum(orders)::BIGINT AS orders, sum(new_orders)::BIGINT AS new_orders,
        -- Exploration's plan is a share of the main feed.
        sum(CASE WHEN shelf = 'feed' THEN top_cards ELSE 0 END)::BIGINT AS top_cards,
        sum(CASE WHEN shelf = 'feed' THEN explore_cards ELSE 0 END)::BIGINT AS explore_cards,
        sum(CASE WHEN shelf = 'feed' THEN starter_cards ELSE 0 END)::BIGINT AS starter_cards
    FROM metric_shelves
    GROUP BY city, request_id
)

SELECT v.*, m.meal, coalesce(v.shown_at <= f.first_at, true) AS is_new_user
FROM whole AS v
INNER JOIN meal_hours AS m ON v.hour = m.hour
LEFT JOIN metric_firsts AS f ON v.user_id = f.user_id
