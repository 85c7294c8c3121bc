-- Grain: one input row of closures. The restaurant is closed during ["from", until), in UTC.
WITH timed AS (
    SELECT
        x.file, x.line, x.restaurant_id, r.city, x.problem,
        coalesce(x.warning, CASE WHEN x.until IS NULL THEN 'until is empty, so it stays closed until the row goes' END)
            AS warning,
        CASE WHEN x.from_is_utc THEN x."from" ELSE to_utc_timestamp(x."from", coalesce(c.timezone, 'UTC')) END AS since,
        coalesce(
            CASE WHEN x.until_is_utc THEN x.until ELSE to_utc_timestamp(x.until, coalesce(c.timezone, 'UTC')) END,
            TIMESTAMP '9000-01-01'
        ) AS until
    FROM raw_closures AS x
    LEFT JOIN restaurants AS r ON x.restaurant_id = r.restaurant_id
    LEFT JOIN cities AS c ON r.city = c.city
)

SELECT
    file, line, restaurant_id, city, since AS "from", warning,
    -- A data frame writes one whole day as that day's midnight, twice.
    CASE WHEN until = since THEN until + INTERVAL 1 DAY ELSE until END AS until,
    CASE
        WHEN problem IS NOT NULL THEN problem
        WHEN city IS NULL THEN 'restaurant_id is not in the restaurants table'
        WHEN until < since THEN 'until is before from'
        WHEN row_number() OVER (PARTITION BY restaurant_id, since, until, problem ORDER BY file, line) > 1 THEN 'duplicate'
        ELSE 'kept'
    END AS row_status
FROM timed
