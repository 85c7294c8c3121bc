-- Grain: a city. Counts the accounts that did more on the run's day than a person would.
WITH heavy AS (
    SELECT city, user_id FROM orders WHERE day = $day AND user_id IS NOT NULL GROUP BY city, user_id HAVING count(*) > 20
    UNION
    SELECT city, user_id FROM visits WHERE day = $day AND user_id IS NOT NULL
    GROUP BY city, user_id HAVING sum(cards) > 2 * $daily_view_cap
)

SELECT city, count(*) AS accounts FROM heavy GROUP BY city
