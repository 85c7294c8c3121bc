-- Grain: a restaurant. One that the store knows and the catalogue no longer has is delisted: it keeps its orders and
-- impressions in the tables, and counts as having always been closed.
WITH listed AS (
    SELECT * FROM checked_restaurants WHERE fate = 'kept'
),

delisted AS (
    SELECT s.*, c.city AS calendar_city, from_utc_timestamp(s.listed_at, c.timezone)::DATE AS listed_day
    FROM stored_restaurants AS s
    INNER JOIN cities AS c ON lower(s.city) = lower(c.city)
    ANTI JOIN listed AS l ON s.restaurant_id = l.restaurant_id
    WHERE s.problem IS NULL
    QUALIFY row_number() OVER (PARTITION BY restaurant_id ORDER BY file, line) = 1
)

SELECT
    restaurant_id, city, name, area, cuisines, price, diet, menu_text, opening_hours, lat, lon, delivery_km,
    delivery_minutes, listed_at, closed_at, chain, rating, rating_count, features, listed_day, has_unreadable_hours,
    false AS is_delisted
FROM listed
UNION ALL
SELECT
    restaurant_id, calendar_city, name, area, cuisines, price, diet, menu_text, opening_hours, lat, lon, delivery_km,
    delivery_minutes, listed_at, TIMESTAMP '1970-01-01', chain, rating, rating_count, features, listed_day, false, true
FROM delisted
