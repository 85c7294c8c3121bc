-- Grain: a city in the calendar, with the state of its restaurants.
WITH trips AS (
    SELECT city, restaurant_id, sum(located) AS located, sum(far) AS far
    FROM customer_days
    WHERE day > $day - 28
    GROUP BY city, restaurant_id
),

reaches AS (
    SELECT city, count(*) AS located, count(*) FILTER (WHERE far > located / 2) AS far
    FROM trips
    WHERE located > 0
    GROUP BY city
)

SELECT
    c.city, c.timezone,
    count(*) FILTER (WHERE r.row_status = 'kept') AS restaurants,
    count(*) FILTER (WHERE r.row_status NOT IN ('kept', 'duplicate')) AS set_aside,
    min(r.row_status) FILTER (WHERE r.row_status NOT IN ('kept', 'duplicate')) AS reason,
    median(CASE WHEN r.row_status = 'kept' THEN r.lat END) AS lat, median(CASE WHEN r.row_status = 'kept' THEN r.lon END) AS lon,
    coalesce(min(t.located), 0) AS located, coalesce(min(t.far), 0) AS far
FROM cities AS c
LEFT JOIN checked_restaurants AS r ON c.city = r.city
LEFT JOIN reaches AS t ON c.city = t.city
GROUP BY c.city, c.timezone
