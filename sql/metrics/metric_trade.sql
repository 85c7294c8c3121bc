-- Grain: a city and one of: a day and kind of user, an area and day, or a meal. With what happened there in the period.
-- An area's name is typed by people, so one that too few of them gave is left unnamed.
WITH events AS (
    SELECT
        city, day, area, meal, is_new_user, person, 0 AS signups, 1 AS visits, (NOT is_pending)::INT AS settled,
        (NOT is_pending AND orders > 0)::INT AS converted, 0 AS orders, top_cards, explore_cards, starter_cards
    FROM metric_visits
    UNION ALL
    SELECT city, day, area, meal, is_new_user, person, 0, 0, 0, 0, 1, 0, 0, 0 FROM metric_orders WHERE is_delivered
    UNION ALL
    SELECT s.city, s.start_day, s.area, NULL, true, 'user ' || s.user_id, 1, 0, 0, 0, 0, 0, 0, 0
    FROM metric_signups AS s
    INNER JOIN metric_inputs AS p ON s.city = p.city AND s.start_day BETWEEN p.first_day AND $day
),

areas AS (
    SELECT city, lower(area) AS area_key, min(area) AS area
    FROM events
    GROUP BY city, lower(area)
    HAVING count(DISTINCT person) >= $min_people
),

cells AS (
    SELECT
        e.city, e.day, e.is_new_user, coalesce(a.area, '') AS area, coalesce(e.meal, '') AS meal,
        sum(e.signups) AS signups, sum(e.visits) AS visits, sum(e.settled) AS settled, sum(e.converted) AS converted,
        sum(e.orders) AS orders, sum(e.top_cards) AS top_cards, sum(e.explore_cards) AS explore_cards,
        sum(e.starter_cards) AS starter_cards
    FROM events AS e
    LEFT JOIN areas AS a ON e.city = a.city AND lower(e.area) = a.area_key
    GROUP BY e.city, e.day, e.is_new_user, coalesce(a.area, ''), coalesce(e.meal, '')
)

SELECT
    city, day, is_new_user, area, meal, sum(signups)::BIGINT AS signups, sum(visits)::BIGINT AS visits,
    sum(settled)::BIGINT AS settled, sum(converted)::BIGINT AS converted, sum(orders)::BIGINT AS orders,
    sum(top_cards)::BIGINT AS top_cards, sum(explore_cards)::BIGINT AS explore_cards,
    sum(starter_cards)::BIGINT AS starter_cards
FROM cells
GROUP BY GROUPING SETS ((city, day, is_new_user), (city, area, day), (city, meal))
