-- Grain: a user who had signed up by the end of the day. Nobody can order before the launch, so no clock starts earlier.
WITH only_city AS (
    -- A company with one city may well leave the column out.
    SELECT CASE WHEN count(*) = 1 AND (SELECT count(city) FROM users) = 0 THEN min(city) END AS city FROM cities
),

clocks AS (
    SELECT
        c.city, c.timezone, u.user_id, u.area,
        greatest(u.signed_up_at, to_utc_timestamp(c.launch_date::TIMESTAMP, c.timezone)) AS started_at
    FROM users AS u
    CROSS JOIN only_city AS o
    INNER JOIN cities AS c ON coalesce(u.city, o.city) = c.city
    SEMI JOIN metric_plans AS p ON c.city = p.city
    WHERE from_utc_timestamp(u.signed_up_at, c.timezone)::DATE <= $day
)

SELECT
    s.city, s.user_id, s.area, from_utc_timestamp(s.started_at, s.timezone)::DATE AS start_day,
    from_utc_timestamp(s.started_at + INTERVAL 7 DAY, s.timezone)::DATE AS due_day,
    CASE
        WHEN c.first_at <= s.started_at + INTERVAL 7 DAY THEN greatest(0, epoch(c.first_at) - epoch(s.started_at)) / 3600
    END AS hours_to_order  -- Null with no order in the seven days.
FROM clocks AS s
LEFT JOIN metric_firsts AS c ON s.user_id = c.user_id
