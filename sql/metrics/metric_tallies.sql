-- Grain: a part of a metric that comes from one unit, which is a person or, for coverage, a restaurant, since a date.
-- Every metric is sum(total) / sum(size). A null is_new_ column means that the metric is not split that way.
-- An older city is counted once more for each launch that it is compared with, `since` that launch.
WITH visitors AS (
    SELECT
        v.city, w.since, person, is_new_user, is_pending, has_known_opens, count(*) AS visits,
        count(*) FILTER (WHERE orders > 0) AS converted, count(*) FILTER (WHERE is_bounce) AS bounced,
        sum(cards) AS cards, sum(new_cards) AS new_cards, sum(opens) AS opens, sum(new_opens) AS new_opens,
        sum(orders) AS orders, sum(new_orders) AS new_orders
    FROM metric_visits AS v
    INNER JOIN metric_windows AS w ON v.city = w.city AND v.day >= w.since
    GROUP BY v.city, w.since, person, is_new_user, is_pending, has_known_opens
),

viewers AS (
    SELECT
        city, since, person, is_new_user, true AS is_new_restaurant, is_pending, has_known_opens,
        new_cards AS cards, new_opens AS opens, new_orders AS orders
    FROM visitors
    WHERE new_cards > 0
    UNION ALL
    SELECT
        city, since, person, is_new_user, false, is_pending, has_known_opens,
        cards - new_cards, opens - new_opens, orders - new_orders
    FROM visitors
    WHERE cards > new_cards
),

buyers AS (
    SELECT
        o.city, w.since, person, is_new_user, is_new_restaurant, is_explored, count(*) AS orders,
        count(*) FILTER (WHERE NOT is_delivered) AS cancelled, count(rating) AS rated, sum(rating) AS stars,
        count(*) FILTER (WHERE is_delivered AND can_be_traced) AS traced,
        count(*) FILTER (WHERE is_delivered AND request_id IS NOT NULL) AS from_feed
    FROM metric_orders AS o
    INNER JOIN metric_windows AS w ON o.city = w.city AND o.day >= w.since
    GROUP BY o.city, w.since, person, is_new_user, is_new_restaurant, is_explored
),

-- A cohort belongs to the period in which its seven days run out.
signups AS (
    SELECT s.city, w.since, s.user_id, s.hours_to_order, s.due_day > $day AS is_pending
    FROM metric_signups AS s
    INNER JOIN metric_inputs AS p ON s.city = p.city AND s.due_day >= p.first_day AND s.start_day >= p.orders_from
    INNER JOIN metric_windows AS w ON s.city = w.city AND s.start_day >= w.since
),

customers AS (
    SELECT
        c.city, w.since, c.user_id, c.first_day < r.established_day AS is_new_restaurant,
        c.due_day > $day AS is_pending, c.came_back
    FROM metric_customers AS c
    INNER JOIN metric_inputs AS p ON c.city = p.city AND c.due_day >= p.first_day
    INNER JOIN metric_windows AS w ON c.city = w.city AND c.first_day >= w.since
    INNER JOIN restaurant_clocks AS r ON c.restaurant_id = r.restaurant_id
    LEFT JOIN metric_signups AS s ON c.user_id = s.user_id
    WHERE s.user_id IS NULL OR s.start_day >= p.orders_from  -- Or else their first order may be older than the export.
)

SELECT
    'orders_per_view' AS metric, city, since, person AS unit, is_new_user, is_new_restaurant, is_pending,
    orders::DOUBLE AS total, cards::BIGINT AS size
FROM viewers
UNION ALL
SELECT 'click_through_rate', city, since, person, is_new_user, is_new_restaurant, is_pending, opens, cards
FROM viewers WHERE has_known_opens
UNION ALL
SELECT 'orders_per_visit', city, since, person, is_new_user, NULL, is_pending, orders, visits FROM visitors
UNION ALL
SELECT 'conversion_rate', city, since, person, is_new_user, NULL, is_pending, converted, visits FROM visitors
UNION ALL
SELECT 'bounce_rate', city, since, person, is_new_user, NULL, is_pending, bounced, visits
FROM visitors WHERE has_known_opens
UNION ALL
SELECT 'feed_order_share', city, since, person, is_new_user, is_new_restaurant, false, from_feed, traced
FROM buyers WHERE traced > 0
UNION ALL
SELECT 'rating', city, since, person, is_new_user, is_new_restaurant, false, stars, rated FROM buyers WHERE rated > 0
UNION ALL
SELECT 'cancellation_rate', city, since, person, is_new_user, is_new_restaurant, false, cancelled, orders FROM buyers
UNION ALL
SELECT 'exploration_rating', city, since, person, is_new_user, is_new_restaurant, false, stars, rated
FROM buyers WHERE is_explored AND rated > 0
UNION ALL
SELECT 'exploration_cancellation_rate', city, since, person, is_new_user, is_new_restaurant, false, cancelled, orders
FROM buyers WHERE is_explored
UNION ALL
SELECT 'first_order_rate', city, since, user_id, NULL, NULL, is_pending, (hours_to_order IS NOT NULL)::INT, 1 FROM signups
UNION ALL
SELECT 'time_to_first_order', city, since, user_id, NULL, NULL, is_pending, hours_to_order, 1
FROM signups WHERE hours_to_order IS NOT NULL OR is_pending
UNION ALL
SELECT 'second_order_rate', city, since, user_id, NULL, is_new_restaurant, is_pending, came_back::INT, 1 FROM customers
UNION ALL
SELECT 'new_restaurant_coverage', n.city, w.since, n.restaurant_id, NULL, NULL, n.due_day > $day, n.is_covered::INT, 1
FROM metric_newcomers AS n
INNER JOIN metric_windows AS w ON n.city = w.city AND n.start_day >= w.since
