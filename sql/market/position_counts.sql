-- Grain: a restaurant at a position. Comparing one restaurant across positions shows how attention falls down a feed.
SELECT
    v.city, v.restaurant_id, v.position,
    sum(v.weight::DECIMAL(18, 8))::DOUBLE AS views,
    sum(CASE WHEN v.outcome = 'ordered' THEN v.weight ELSE 0 END::DECIMAL(18, 8))::DOUBLE AS orders
FROM views AS v
ANTI JOIN skipped_days AS s ON v.city = s.city AND v.day = s.day
WHERE v.outcome <> 'pending' AND v.city IN (SELECT city FROM vantages)
GROUP BY v.city, v.restaurant_id, v.position
