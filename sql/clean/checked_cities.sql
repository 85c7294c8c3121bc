-- Grain: one row of the launch calendar. In every checked_ table, `row_status` is 'kept', 'duplicate' or why the row is set aside.
WITH copies AS (
    SELECT *, rank() OVER (PARTITION BY lower(city), problem ORDER BY updated_at DESC NULLS LAST) AS age FROM raw_cities
),

dates AS (
    SELECT lower(city) AS city_key, min(launch_date) <> max(launch_date) OR min(timezone) <> max(timezone) AS conflicts
    FROM copies
    WHERE age = 1
    GROUP BY lower(city)
),

judged AS (
    SELECT
        c.file, c.line, c.city, z.timezone, c.launch_date, c.warning,
        c.expected_daily_visits::BIGINT AS expected_daily_visits,
        CASE
            WHEN c.problem IS NOT NULL THEN c.problem
            WHEN c.age > 1 THEN 'duplicate'
            WHEN z.timezone IS NULL THEN 'timezone is not a name such as Asia/Kolkata'
            WHEN d.conflicts THEN 'the city has rows that disagree; keep one'
        END AS problem
    FROM copies AS c
    LEFT JOIN known_zones AS z ON lower(c.timezone) = lower(z.timezone)
    LEFT JOIN dates AS d ON lower(c.city) = d.city_key
)

SELECT
    file, line, city, timezone, launch_date, expected_daily_visits, warning,
    CASE
        WHEN problem IS NOT NULL THEN problem
        WHEN row_number() OVER (PARTITION BY lower(city), problem ORDER BY city, expected_daily_visits NULLS LAST) > 1
            THEN 'duplicate'
        ELSE 'kept'
    END AS row_status
FROM judged
