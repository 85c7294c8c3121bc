-- Grain: a restaurant at a position of a shelf. Comparing one restaurant across places shows the attention that each gets.
SELECT
    v.city, v.shelf, v.restaurant_id, v.position,
    sum(v.exposure::DECIMAL(18, 8))::DOUBLE AS views,
    sum(v.ordered::DECIMAL(18, 8))::DOUBLE AS orders
FROM views AS v
ANTI JOIN skipped_days AS s ON v.city = s.city AND v.day = s.day
WHERE v.city IN (SELECT city FROM snapshots)
GROUP BY v.city, v.shelf, v.restaurant_id, v.position
