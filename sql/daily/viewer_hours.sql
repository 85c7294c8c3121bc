-- Grain: a city, day and hour, with the people whose first card of the day came in it.
WITH people AS (
    SELECT city, day, min(hour) AS hour
    FROM visits
    GROUP BY city, day, coalesce('user ' || user_id, 'guest ' || request_id)
)

SELECT city, day, hour, count(*) AS active FROM people GROUP BY city, day, hour
