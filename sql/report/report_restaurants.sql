-- Grain: a restaurant with orders in the period. Those of too few people are not described, since they would be theirs.
SELECT
    restaurant_id, count(*) AS orders,
    CASE WHEN count(DISTINCT person) >= $min_people THEN count(*) FILTER (WHERE NOT is_delivered) END AS cancelled,
    CASE
        WHEN count(DISTINCT CASE WHEN rating IS NOT NULL THEN person END) >= $min_people
            THEN round(10 * sum(rating::DECIMAL(18, 8))::DOUBLE / count(rating)) / 10
    END AS rating
FROM metric_orders
GROUP BY restaurant_id
