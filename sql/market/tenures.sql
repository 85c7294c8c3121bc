-- Grain: a restaurant. `listed_share` is the share of the city's demand that came while it was listed,
-- so that a newcomer is not blamed for the orders that it could not have had.
WITH first_orders AS (
    SELECT vantage, restaurant_id, min(day) AS day FROM seen_orders GROUP BY vantage, restaurant_id
),

starts AS (
    -- It may have gone live at any hour of its first day, so that day counts only if it brought an order.
    SELECT r.vantage, r.restaurant_id, least(r.listed_day + 1, coalesce(f.day, r.listed_day + 1)) AS start_day
    FROM seen_restaurants AS r
    LEFT JOIN first_orders AS f ON r.vantage = f.vantage AND r.restaurant_id = f.restaurant_id
),

days AS (
    SELECT vantage, day, sum(weight::DECIMAL(18, 8)) AS demand FROM seen_orders GROUP BY vantage, day
),

shares AS (
    SELECT
        s.vantage, s.start_day,
        -- People take about a week to find a new place, so a slow start is not yet evidence against it.
        sum((d.demand::DOUBLE * least(1, greatest(0, date_diff('day', s.start_day, d.day) + 1) / 7))::DECIMAL(18, 8))::DOUBLE
        / nullif(sum(d.demand)::DOUBLE, 0) AS listed_share
    FROM (SELECT DISTINCT vantage, start_day FROM starts) AS s
    INNER JOIN days AS d ON s.vantage = d.vantage
    GROUP BY s.vantage, s.start_day
)

SELECT
    s.vantage, s.restaurant_id, s.start_day,
    -- Against the city's oldest restaurants, since in its first week they are all new.
    coalesce(h.listed_share / nullif(max(h.listed_share) OVER (PARTITION BY s.vantage), 0), 0) AS listed_share
FROM starts AS s
LEFT JOIN shares AS h ON s.vantage = h.vantage AND s.start_day = h.start_day
