-- Grain: a city in the calendar, with the state of its restaurants.
SELECT
    c.city,
    count(*) FILTER (WHERE r.fate = 'kept') AS restaurants,
    count(*) FILTER (WHERE r.fate NOT IN ('kept', 'duplicate')) AS set_aside,
    min(r.fate) FILTER (WHERE r.fate NOT IN ('kept', 'duplicate')) AS reason
FROM cities AS c
LEFT JOIN checked_restaurants AS r ON c.city = r.city
GROUP BY c.city
