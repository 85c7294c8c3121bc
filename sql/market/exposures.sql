-- Grain: an area, meal and restaurant. Decayed views, each worth the attention that its position gets.
WITH daily AS (
    SELECT
        v.city, v.day, coalesce(lower(v.area), '') AS area_key, v.meal, v.restaurant_id,
        sum((v.weight * power(v.position, -p.exponent))::DECIMAL(18, 8))::DOUBLE AS views
    FROM views AS v
    INNER JOIN position_decay AS p ON v.city = p.city
    ANTI JOIN skipped_days AS s ON v.city = s.city AND v.day = s.day
    WHERE v.outcome <> 'pending'
    GROUP BY v.city, v.day, coalesce(lower(v.area), ''), v.meal, v.restaurant_id
)

SELECT
    v.vantage, coalesce(a.area_key, '') AS area_key, d.meal, d.restaurant_id,
    sum((d.views * power(0.5, date_diff('day', d.day, v.last_day) / $half_life_days))::DECIMAL(18, 8))::DOUBLE AS views
FROM vantages AS v
INNER JOIN daily AS d ON v.city = d.city AND d.day BETWEEN v.first_day AND v.last_day
INNER JOIN seen_restaurants AS r ON v.vantage = r.vantage AND d.restaurant_id = r.restaurant_id AND NOT r.is_hidden
LEFT JOIN areas AS a ON v.vantage = a.vantage AND d.area_key = a.area_key
GROUP BY v.vantage, coalesce(a.area_key, ''), d.meal, d.restaurant_id
