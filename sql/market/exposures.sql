-- Grain: an area, meal and restaurant. Decayed views, each worth the attention that its position gets.
WITH decayed AS (
    SELECT
        v.vantage, d.area_key, d.meal, d.restaurant_id,
        sum((
            d.settled * power(d.position, -p.exponent) * power(0.5, date_diff('day', d.day, v.last_day) / $half_life_days)
        )::DECIMAL(18, 8)) AS views
    FROM vantages AS v
    INNER JOIN views AS d ON v.city = d.city AND d.day BETWEEN v.first_day AND v.last_day
    INNER JOIN position_decay AS p ON v.city = p.city
    ANTI JOIN skipped_days AS s ON d.city = s.city AND d.day = s.day
    WHERE d.settled > 0
    GROUP BY v.vantage, d.area_key, d.meal, d.restaurant_id
)

SELECT d.vantage, coalesce(a.area_key, '') AS area_key, d.meal, d.restaurant_id, sum(d.views)::DOUBLE AS views
FROM decayed AS d
INNER JOIN seen_restaurants AS r ON d.vantage = r.vantage AND d.restaurant_id = r.restaurant_id AND NOT r.is_hidden
LEFT JOIN areas AS a ON d.vantage = a.vantage AND d.area_key = a.area_key
GROUP BY d.vantage, coalesce(a.area_key, ''), d.meal, d.restaurant_id
