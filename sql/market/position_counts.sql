-- Grain: a restaurant at a position. Comparing one restaurant across positions shows how attention falls down a feed.
SELECT
    v.city, v.restaurant_id, v.position,
    sum(v.settled::DECIMAL(18, 8))::DOUBLE AS views,
    sum(v.ordered::DECIMAL(18, 8))::DOUBLE AS orders
FROM views AS v
ANTI JOIN skipped_days AS s ON v.city = s.city AND v.day = s.day
WHERE v.settled > 0 AND v.city IN (SELECT city FROM vantages)
GROUP BY v.city, v.restaurant_id, v.position
