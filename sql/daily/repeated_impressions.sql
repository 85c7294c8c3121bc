-- Grain: an input row of impressions that repeats one of the 24 hours before: a card that scrolls back into view counts once.
WITH repeats AS (
    -- Sorting every row would cost several times as much. Two cards that share a hash are only sorted in vain.
    SELECT hash(request_id, restaurant_id) AS card FROM raw_impressions GROUP BY 1 HAVING count(*) > 1
),

timed AS (
    SELECT
        i.*,
        CASE WHEN i.shown_at_is_utc THEN i.shown_at ELSE to_utc_timestamp(i.shown_at, coalesce(r.timezone, 'UTC')) END
            AS utc_at
    FROM raw_impressions AS i
    SEMI JOIN repeats AS s ON hash(i.request_id, i.restaurant_id) = s.card
    LEFT JOIN restaurant_clocks AS r ON i.restaurant_id = r.restaurant_id
    WHERE i.problem IS NULL
),

ordered AS (
    SELECT
        file, line, utc_at,
        lag(utc_at) OVER (
            PARTITION BY request_id, restaurant_id
            ORDER BY
                utc_at, file LIKE 'store:%', position, user_id NULLS LAST, area NULLS LAST, lat NULLS LAST, lon NULLS LAST, source NULLS LAST,
                propensity NULLS LAST, candidates NULLS LAST, release_id NULLS LAST, experiment NULLS LAST,
                arm NULLS LAST, shelf NULLS LAST, affinity NULLS LAST, file, line
        ) AS before_at
    FROM timed
)

SELECT file, line FROM ordered WHERE utc_at <= before_at + INTERVAL 24 HOUR
