-- Grain: a snapshot, with the share of its last week's visits that ended in an order. Until there are some, a tenth.
WITH weeks AS (
    SELECT v.snapshot, count(DISTINCT i.request_id) AS visits
    FROM snapshots AS v
    INNER JOIN visits AS i ON v.city = i.city AND i.day BETWEEN greatest(v.first_day, v.last_day - 6) AND v.last_day
    ANTI JOIN skipped_days AS s ON i.city = s.city AND i.day = s.day
    GROUP BY v.snapshot
),

sales AS (
    SELECT snapshot, count(*) AS orders FROM seen_orders WHERE is_delivered AND is_from_view AND days_ago < 7 GROUP BY snapshot
)

SELECT v.snapshot, least(1, (coalesce(s.orders, 0) + 5) / (coalesce(w.visits, 0) + 50))::FLOAT AS order_rate
FROM snapshots AS v
LEFT JOIN weeks AS w ON v.snapshot = w.snapshot
LEFT JOIN sales AS s ON v.snapshot = s.snapshot
