-- Grain: a snapshot, with the age at which an order counts half. Where restaurants sell little, old orders are most of
-- what is known of them, and so last longer.
WITH recent AS (
    SELECT v.snapshot, count(*) / count(DISTINCT o.restaurant_id) AS orders_each
    FROM snapshots AS v
    INNER JOIN orders AS o ON v.city = o.city AND o.day BETWEEN greatest(v.first_day, v.last_day - 27) AND v.last_day
    ANTI JOIN skipped_days AS s ON o.city = s.city AND o.day = s.day
    GROUP BY v.snapshot
)

SELECT
    v.snapshot,
    coalesce($half_life_days, round(greatest(28, least(180, 280 / sqrt(coalesce(r.orders_each, 0) + 1)))))::DOUBLE AS days
FROM snapshots AS v
LEFT JOIN recent AS r ON v.snapshot = r.snapshot
