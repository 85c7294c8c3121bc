-- Grain: a split whose index is out of date, because one of its restaurants has another city or time zone by now.
SELECT DISTINCT i.file_split
FROM log_index AS i
LEFT JOIN restaurant_clocks AS r ON i.restaurant_id = r.restaurant_id
WHERE i.kind = 'restaurant' AND (i.city IS DISTINCT FROM r.city OR i.timezone IS DISTINCT FROM r.timezone)
