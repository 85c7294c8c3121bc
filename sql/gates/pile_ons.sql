-- Grain: a new account's day at a restaurant, where several new accounts cancelled or rated it badly at about one time,
-- and neither its regulars nor the rest of the city bear them out. Together they count as those do, or as one person.
-- "One time" is a day either way. In a city's first two weeks, when nobody is a regular yet, it is an hour. Personal data.
WITH restaurant_days AS (
    SELECT city, day, day_number, restaurant_id, sum(is_new) AS newcomers, sum(is_new * complained) AS complaints
    FROM patrons
    GROUP BY city, day, day_number, restaurant_id
),

-- It takes three complaints. Only the days near so many are worth sorting by the minute.
complained AS (
    SELECT
        restaurant_id, day_number,
        sum(complaints) OVER (PARTITION BY restaurant_id ORDER BY day_number RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING) AS nearby
    FROM restaurant_days
    WHERE complaints > 0
),

suspects AS (
    SELECT c.restaurant_id, c.day_number + s.step AS day_number
    FROM complained AS c
    CROSS JOIN (SELECT -1 AS step UNION ALL SELECT 0 UNION ALL SELECT 1) AS s
    WHERE c.nearby > 2
),

-- As on a day of rain, when orders are cancelled everywhere.
elsewhere AS (
    SELECT
        city, day, restaurant_id,
        (sum(complaints) OVER (PARTITION BY city, day) - complaints)
        / (sum(newcomers) OVER (PARTITION BY city, day) - newcomers + 10) AS complaint_rate
    FROM restaurant_days
),

around AS (
    SELECT
        city, day, restaurant_id, user_id, is_new, complained,
        sum(is_new * complained) OVER that_hour AS complaints_in_hour,
        sum(is_new) OVER that_hour AS newcomers_in_hour,
        sum(is_new * complained) OVER that_day AS complaints_in_day,
        sum(is_new) OVER that_day AS newcomers_in_day,
        sum((1 - is_new) * complained) OVER that_day AS from_regulars
    FROM patrons
    SEMI JOIN suspects USING (restaurant_id, day_number)
    WINDOW
        that_hour AS (PARTITION BY city, restaurant_id ORDER BY at_minute RANGE BETWEEN 59 PRECEDING AND 59 FOLLOWING),
        that_day AS (PARTITION BY city, restaurant_id ORDER BY at_minute RANGE BETWEEN 1440 PRECEDING AND 1440 FOLLOWING)
    QUALIFY is_new = 1 AND complained = 1
),

judged AS (
    SELECT
        a.city, a.day, a.restaurant_id, a.user_id,
        CASE WHEN a.day < c.launch_date + 14 THEN a.complaints_in_hour ELSE a.complaints_in_day END AS complaints,
        a.from_regulars + e.complaint_rate
        * CASE WHEN a.day < c.launch_date + 14 THEN a.newcomers_in_hour ELSE a.newcomers_in_day END AS expected
    FROM around AS a
    INNER JOIN cities AS c ON a.city = c.city
    INNER JOIN elsewhere AS e ON a.city = e.city AND a.day = e.day AND a.restaurant_id = e.restaurant_id
)

SELECT city, day, restaurant_id, user_id, greatest(1, expected) / complaints AS trust
FROM judged
WHERE complaints > 2 + 2 * expected + sqrt(expected) / 2
