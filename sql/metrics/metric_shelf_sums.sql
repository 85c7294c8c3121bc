-- Grain: a city with more shelves than the feed, a shelf and a metric, with the same sums as metric_sums.
WITH viewers AS (
    SELECT
        s.city, s.shelf, s.person, s.is_pending, s.has_known_opens, count(*) AS visits,
        count(*) FILTER (WHERE s.orders > 0) AS converted, sum(s.cards) AS cards, sum(s.opens) AS opens,
        sum(s.orders) AS orders
    FROM metric_shelves AS s
    INNER JOIN metric_inputs AS p ON s.city = p.city AND p.has_shelves
    GROUP BY s.city, s.shelf, s.person, s.is_pending, s.has_known_opens
),

tallies AS (
    SELECT 'conversion_rate' AS metric, city, shelf, person, is_pending, converted AS total, visits AS size FROM viewers
    UNION ALL
    SELECT 'orders_per_view', city, shelf, person, is_pending, orders, cards FROM viewers
    UNION ALL
    SELECT 'click_through_rate', city, shelf, person, is_pending, opens, cards FROM viewers WHERE has_known_opens
),

units AS (
    SELECT
        city, metric, shelf,
        sum(CASE WHEN is_pending THEN 0 ELSE total END)::DOUBLE AS total,
        sum(CASE WHEN is_pending THEN 0 ELSE size END)::DOUBLE AS size,
        sum(CASE WHEN is_pending THEN size ELSE 0 END)::DOUBLE AS pending,
        sum(CASE WHEN is_pending THEN total ELSE 0 END)::DOUBLE AS so_far
    FROM tallies
    GROUP BY city, metric, shelf, person
)

SELECT
    city, metric, 'shelf:' || shelf AS segment, count(*) FILTER (WHERE size > 0) AS units, sum(size)::BIGINT AS size,
    sum(pending)::BIGINT AS pending, sum(total) AS total, sum(total * total) AS total_squares,
    sum(total * size) AS products, sum(size * size) AS size_squares, sum(so_far) AS so_far
FROM units
GROUP BY city, metric, shelf
