-- Grain: a restaurant, with its city's time zone.
SELECT r.restaurant_id, r.city, c.timezone, z.fixed_minutes
FROM restaurants AS r
INNER JOIN cities AS c ON r.city = c.city
INNER JOIN known_zones AS z ON c.timezone = z.timezone
