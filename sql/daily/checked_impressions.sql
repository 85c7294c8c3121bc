-- Grain: one input row of impressions, in the days being summed up or near enough to bear on them.
WITH placed AS (
    SELECT
        i.file, i.line, i.request_id, i.restaurant_id, i.position, i.user_id, i.lat, i.lon, i.source, i.propensity,
        i.affinity, i.candidates, i.release_id, i.experiment, i.arm, coalesce(lower(i.shelf), 'feed') AS shelf,
        i.problem, i.warning, i.shown_at_is_utc, r.city,
        i.shown_at AS written_at,
        coalesce(i.area, u.area) AS area,
        coalesce(r.timezone, 'UTC') AS timezone,
        -- Where the clocks never change, adding the offset is several times faster than asking the calendar.
        CASE WHEN i.shown_at >= TIMESTAMP '2020-01-02' AND i.shown_at < TIMESTAMP '2049-12-01' THEN r.fixed_minutes END
            AS minutes
    FROM raw_impressions AS i
    LEFT JOIN restaurant_clocks AS r ON i.restaurant_id = r.restaurant_id
    LEFT JOIN users AS u ON i.user_id = u.user_id AND r.city = u.city
    -- No zone is further from UTC. This spares the joins most of the rows that the last line leaves out.
    WHERE i.shown_at IS NULL OR i.shown_at BETWEEN $read_from - INTERVAL 14 HOUR AND $read_until + INTERVAL 14 HOUR
),

timed AS (
    SELECT
        *,
        CASE
            WHEN shown_at_is_utc THEN written_at
            WHEN minutes IS NULL THEN to_utc_timestamp(written_at, timezone)
            ELSE written_at - minutes * INTERVAL 1 MINUTE
        END AS shown_at,
        CASE
            WHEN NOT shown_at_is_utc THEN written_at
            WHEN minutes IS NULL THEN from_utc_timestamp(written_at, timezone)
            ELSE written_at + minutes * INTERVAL 1 MINUTE
        END AS local_at
    FROM placed
)

SELECT
    t.file, t.line, t.request_id, t.restaurant_id, t.city, t.shown_at, t.local_at, t.local_at::DATE AS day, m.meal,
    t.position, t.user_id, t.area, t.lat, t.lon, t.source, t.propensity, t.affinity, t.candidates, t.release_id,
    t.experiment, t.arm, t.shelf, t.warning,
    CASE
        WHEN t.local_at::DATE > $day THEN 'after the date of the run'
        WHEN t.problem IS NOT NULL THEN t.problem
        WHEN t.city IS NULL THEN 'restaurant_id is not in the restaurants table'
        WHEN d.line IS NOT NULL THEN 'duplicate'
        ELSE 'kept'
    END AS row_status
FROM timed AS t
LEFT JOIN meal_hours AS m ON hour(t.local_at) = m.hour
LEFT JOIN repeated_impressions AS d ON t.line = d.line AND t.file = d.file
WHERE t.local_at IS NULL OR (t.local_at >= $read_from AND t.local_at < $read_until)
