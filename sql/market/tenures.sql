-- Grain: a restaurant. `listed_share` is the share of the city's demand that came while it was listed and not closed,
-- so that it is not blamed for the orders that it could not have had. `fresh_share` is that of the last few days'.
WITH first_orders AS (
    SELECT snapshot, restaurant_id, min(day) AS day FROM seen_orders GROUP BY snapshot, restaurant_id
),

openings AS (
    SELECT snapshot, min(day) AS day FROM first_orders GROUP BY snapshot
),

-- One that joins later may have gone live at any hour of its first day, so that day counts only if it brought an order.
starts AS (
    SELECT
        r.snapshot, r.restaurant_id,
        CASE
            WHEN r.listed_day <= o.day THEN r.listed_day
            ELSE least(r.listed_day + 1, coalesce(f.day, r.listed_day + 1))
        END AS start_day
    FROM seen_restaurants AS r
    LEFT JOIN openings AS o ON r.snapshot = o.snapshot
    LEFT JOIN first_orders AS f ON r.snapshot = f.snapshot AND r.restaurant_id = f.restaurant_id
),

days AS (
    SELECT
        snapshot, day, sum(weight::DECIMAL(18, 8)) AS demand,
        sum((weight * power(0.5, days_ago / 4))::DECIMAL(18, 8)) AS fresh
    FROM seen_orders
    GROUP BY snapshot, day
),

-- People take about a week to find a new place, so a slow start is not yet evidence against it.
found AS (
    SELECT d.*, s.start_day, least(1, greatest(0, date_diff('day', s.start_day, d.day) + 1) / 7) AS part
    FROM (SELECT DISTINCT snapshot, start_day FROM starts) AS s
    INNER JOIN days AS d ON s.snapshot = d.snapshot
),

shares AS (
    SELECT
        snapshot, start_day,
        sum((demand::DOUBLE * part)::DECIMAL(18, 8))::DOUBLE AS listed,
        sum((fresh::DOUBLE * part)::DECIMAL(18, 8))::DOUBLE AS fresh
    FROM found
    GROUP BY snapshot, start_day
),

missed AS (
    SELECT
        s.snapshot, s.restaurant_id,
        sum((f.demand::DOUBLE * f.part)::DECIMAL(18, 8))::DOUBLE AS listed,
        sum((f.fresh::DOUBLE * f.part)::DECIMAL(18, 8))::DOUBLE AS fresh
    FROM closed_days AS c
    INNER JOIN starts AS s ON c.restaurant_id = s.restaurant_id
    INNER JOIN found AS f ON s.snapshot = f.snapshot AND s.start_day = f.start_day AND c.day = f.day
    GROUP BY s.snapshot, s.restaurant_id
)

SELECT
    s.snapshot, s.restaurant_id, s.start_day,
    -- Against the city's oldest restaurants, since in its first week they are all new.
    coalesce((h.listed - coalesce(m.listed, 0)) / nullif(max(h.listed) OVER (PARTITION BY s.snapshot), 0), 0) AS listed_share,
    coalesce((h.fresh - coalesce(m.fresh, 0)) / nullif(max(h.fresh) OVER (PARTITION BY s.snapshot), 0), 0) AS fresh_share
FROM starts AS s
LEFT JOIN shares AS h ON s.snapshot = h.snapshot AND s.start_day = h.start_day
LEFT JOIN missed AS m ON s.snapshot = m.snapshot AND s.restaurant_id = m.restaurant_id
