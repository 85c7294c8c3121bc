-- Grain: a snapshot, with the age at which an order counts half, and the first day that its market rests on.
-- Where restaurants sell little, old orders are most of what is known of them, and so last longer.
WITH recent AS (
    SELECT v.snapshot, count(*) / count(DISTINCT o.restaurant_id) AS orders_each
    FROM snapshots AS v
    INNER JOIN orders AS o ON v.city = o.city AND o.day BETWEEN greatest(v.first_day, v.last_day - 27) AND v.last_day
    ANTI JOIN skipped_days AS s ON o.city = s.city AND o.day = s.day
    GROUP BY v.snapshot
),

-- In steps of a fifth, so that it is the same on most nights, and yesterday's sums still hold.
half_lives AS (
    SELECT
        v.*,
        coalesce(
            $half_life_days,
            round(least(180, 28 * power(2, greatest(0, round(4 * log2(10 / sqrt(coalesce(r.orders_each, 0) + 1)))) / 4)))
        )::DOUBLE AS half_life,
        date_diff('day', DATE '1900-01-01', v.last_day) % 28 AS day_of_cycle
    FROM snapshots AS v
    LEFT JOIN recent AS r ON v.snapshot = r.snapshot
),

-- The market state is in the units of a base day. It moves on every four weeks, before the numbers grow too large.
based AS (
    SELECT *, CASE WHEN half_life < 4 THEN 0 ELSE day_of_cycle END::INT AS base_age FROM half_lives
)

SELECT
    snapshot, city, half_life, last_day,
    -- After four half-lives an event counts for a sixteenth. Leaving it out keeps a night's work from growing for ever.
    greatest(first_day, last_day + 1 - ceil(4 * least(100000, greatest(28, half_life)))::INT) AS first_day,
    last_day - base_age AS base_day,
    power(0.5, base_age / half_life) AS decay, power(0.5, base_age / 4) AS freshness  -- From the base day to the last.
FROM based
