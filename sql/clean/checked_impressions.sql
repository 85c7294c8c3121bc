-- Grain: one input row of impressions. A card that scrolls back into view in one request counts once.
WITH timed AS (
    SELECT
        i.file, i.line, i.request_id, i.restaurant_id, i.position, i.user_id, i.lat, i.lon, i.source, i.propensity,
        i.candidates, i.release_id, i.experiment, i.arm, i.problem, i.warning, r.city,
        coalesce(i.area, u.area) AS area,
        CASE
            WHEN i.shown_at_is_utc THEN i.shown_at ELSE to_utc_timestamp(i.shown_at, coalesce(c.timezone, 'UTC'))
        END AS shown_at,
        CASE
            WHEN i.shown_at_is_utc THEN from_utc_timestamp(i.shown_at, coalesce(c.timezone, 'UTC')) ELSE i.shown_at
        END AS local_at
    FROM raw_impressions AS i
    LEFT JOIN restaurants AS r ON i.restaurant_id = r.restaurant_id
    LEFT JOIN cities AS c ON r.city = c.city
    LEFT JOIN users AS u ON i.user_id = u.user_id AND r.city = u.city
),

judged AS (
    SELECT
        *,
        CASE
            WHEN local_at::DATE > $day THEN 'after the date of the run'
            WHEN problem IS NOT NULL THEN problem
            WHEN city IS NULL THEN 'restaurant_id is not in the restaurants table'
        END AS reason
    FROM timed
)

SELECT
    j.file, j.line, j.request_id, j.restaurant_id, j.city, j.shown_at, j.local_at, j.local_at::DATE AS day, m.meal,
    j.position, j.user_id, j.area, j.lat, j.lon, j.source, j.propensity, j.candidates, j.release_id, j.experiment,
    j.arm, j.warning,
    CASE
        WHEN j.reason IS NOT NULL THEN j.reason
        WHEN row_number() OVER (
            PARTITION BY j.request_id, j.restaurant_id, j.reason
            ORDER BY
                j.shown_at, j.position, j.user_id NULLS LAST, j.area NULLS LAST, j.lat NULLS LAST, j.lon NULLS LAST,
                j.source NULLS LAST, j.propensity NULLS LAST
        ) > 1 THEN 'duplicate'
        ELSE 'kept'
    END AS fate
FROM judged AS j
LEFT JOIN meal_hours AS m ON hour(j.local_at) = m.hour
