-- Grain: a restaurant and a bandit, with what has happened since its "new" clock started: its listing, or the launch if
-- later. The city's own bandit has '' for its experiment and arm. An arm's learns from the views before its test, and then
-- from its own alone, or one arm would gain from what the other paid to find out.
WITH arm_traffic AS (
    SELECT
        a.city, a.experiment, a.arm, sum(v.views::DECIMAL(18, 8))::DOUBLE AS everyone,
        sum(CASE WHEN v.experiment = a.experiment AND v.arm = a.arm THEN v.views ELSE 0 END::DECIMAL(18, 8))::DOUBLE AS own
    FROM arms AS a
    INNER JOIN views AS v ON a.city = v.city AND v.day >= greatest(a.first_day, $day - 90)
    GROUP BY a.city, a.experiment, a.arm
),

bandits AS (
    SELECT city, '' AS experiment, '' AS arm, $day + 1 AS apart_from, 1::DOUBLE AS scale FROM cities
    UNION ALL
    -- An arm owes only its part of the view floor, so its views are scaled up to the whole city's traffic.
    SELECT a.city, a.experiment, a.arm, a.first_day AS apart_from, coalesce(t.everyone / nullif(t.own, 0), 1) AS scale
    FROM arms AS a
    LEFT JOIN arm_traffic AS t ON a.city = t.city AND a.experiment = t.experiment AND a.arm = t.arm
),

-- Its clock stops while it is closed.
stops AS (
    SELECT x.restaurant_id, count(*) AS days
    FROM closed_days AS x
    INNER JOIN cities AS c ON x.city = c.city
    WHERE x.day >= c.launch_date
    GROUP BY x.restaurant_id
),

ages AS (
    SELECT
        s.snapshot, r.city, r.restaurant_id, greatest(r.listed_day, c.launch_date) AS start_day,
        greatest(0, date_diff('day', greatest(r.listed_day, c.launch_date), $day) + 1 - coalesce(x.days, 0)) AS age_days
    FROM seen_restaurants AS s
    INNER JOIN restaurants AS r ON s.restaurant_id = r.restaurant_id
    INNER JOIN cities AS c ON r.city = c.city
    LEFT JOIN stops AS x ON r.restaurant_id = x.restaurant_id
),

-- One that is too old to be explored only tells the city's usual rate, for which a week is enough.
clocks AS (
    SELECT
        a.*, b.experiment, b.arm, b.apart_from, b.scale,
        greatest(a.start_day, $day - CASE WHEN a.age_days < $longest_graduation THEN 90 ELSE 7 END) AS since
    FROM ages AS a
    INNER JOIN bandits AS b ON a.city = b.city
),

seen AS (
    SELECT
        c.restaurant_id, c.experiment, c.arm,
        sum((v.views * CASE WHEN v.day < c.apart_from THEN 1 ELSE c.scale END)::DECIMAL(18, 8))::DOUBLE AS views,
        -- For the order rate: no view whose window is still open, and each by the attention that its position gets.
        sum((v.exposure * p.level * power(v.position, -p.exponent))::DECIMAL(18, 8))::DOUBLE AS attention
    FROM clocks AS c
    INNER JOIN views AS v ON c.restaurant_id = v.restaurant_id AND v.day >= c.since
    INNER JOIN position_decay AS p ON c.city = p.city AND v.shelf = p.shelf
    ANTI JOIN skipped_days AS s ON v.city = s.city AND v.day = s.day
    WHERE v.day < c.apart_from OR (v.experiment = c.experiment AND v.arm = c.arm)
    GROUP BY c.restaurant_id, c.experiment, c.arm
),

-- A person converts once, and as far as they are trusted, so that accounts cannot buy a restaurant the slots.
converts AS (
    SELECT c.restaurant_id, c.experiment, c.arm, min(o.trust) AS trust
    FROM clocks AS c
    INNER JOIN attributions AS a ON c.restaurant_id = a.restaurant_id AND a.shown_day >= c.since
    INNER JOIN seen_orders AS o ON a.restaurant_id = o.restaurant_id AND a.order_id = o.order_id
    WHERE
        a.status = 'delivered' AND a.shelf <> 'order_again'
        AND (a.shown_day < c.apart_from OR (a.experiment = c.experiment AND a.arm = c.arm))
    GROUP BY c.restaurant_id, c.experiment, c.arm, coalesce('user ' || a.user_id, 'guest ' || a.request_id)
),

converted AS (
    SELECT restaurant_id, experiment, arm, sum(trust::DECIMAL(18, 8))::DOUBLE AS conversions
    FROM converts
    GROUP BY restaurant_id, experiment, arm
),

customers AS (
    SELECT
        restaurant_id, max(is_delivered::INT) AS was_served, avg((NOT is_delivered)::INT) > 0.5 AS was_let_down,
        sum(rating::DECIMAL(18, 8))::DOUBLE / nullif(count(rating), 0) AS rating,
        min(trust)::DECIMAL(18, 8) AS trust
    FROM seen_orders
    GROUP BY restaurant_id, person
),

quality AS (
    SELECT
        restaurant_id, sum(was_served * trust)::DOUBLE AS customers, sum(trust)::DOUBLE AS tried,
        sum(trust) FILTER (WHERE was_let_down)::DOUBLE AS cancelled,
        sum(trust) FILTER (WHERE rating IS NOT NULL)::DOUBLE AS raters,
        sum(trust) FILTER (WHERE rating <= 2)::DOUBLE AS unhappy
    FROM customers
    GROUP BY restaurant_id
)

SELECT
    c.snapshot, c.experiment, c.arm, c.restaurant_id, c.age_days,
    coalesce(s.views, 0) AS views, coalesce(s.attention, 0) AS attention, coalesce(w.conversions, 0) AS conversions,
    coalesce(q.customers, 0) AS customers, coalesce(q.tried, 0) AS tried, coalesce(q.cancelled, 0) AS cancelled,
    coalesce(q.raters, 0) AS raters, coalesce(q.unhappy, 0) AS unhappy
FROM clocks AS c
LEFT JOIN seen AS s ON c.restaurant_id = s.restaurant_id AND c.experiment = s.experiment AND c.arm = s.arm
LEFT JOIN converted AS w ON c.restaurant_id = w.restaurant_id AND c.experiment = w.experiment AND c.arm = w.arm
LEFT JOIN quality AS q ON c.restaurant_id = q.restaurant_id
