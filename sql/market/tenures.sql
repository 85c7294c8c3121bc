-- Grain: a restaurant. `listed_share` is the share of the city's demand that came while it was listed,
-- so that a newcomer is not blamed for the orders that it could not have had.
WITH first_orders AS (
    SELECT vantage, restaurant_id, min(day) AS day FROM seen_orders GROUP BY vantage, restaurant_id
),

starts AS (
    SELECT r.vantage, r.restaurant_id, least(r.listed_day, coalesce(f.day, r.listed_day)) AS start_day
    FROM seen_restaurants AS r
    LEFT JOIN first_orders AS f ON r.vantage = f.vantage AND r.restaurant_id = f.restaurant_id
),

days AS (
    SELECT vantage, day, sum(weight::DECIMAL(18, 8)) AS demand FROM seen_orders GROUP BY vantage, day
),

shares AS (
    SELECT
        s.vantage, s.start_day,
        sum(d.demand) FILTER (WHERE d.day >= s.start_day)::DOUBLE / nullif(sum(d.demand)::DOUBLE, 0) AS listed_share
    FROM (SELECT DISTINCT vantage, start_day FROM starts) AS s
    INNER JOIN days AS d ON s.vantage = d.vantage
    GROUP BY s.vantage, s.start_day
)

SELECT s.vantage, s.restaurant_id, s.start_day, coalesce(h.listed_share, 0) AS listed_share
FROM starts AS s
LEFT JOIN shares AS h ON s.vantage = h.vantage AND s.start_day = h.start_day
