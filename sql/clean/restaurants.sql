-- Grain: a restaurant. One that the store knows and the catalogue no longer has is delisted: it keeps its orders and
-- impressions in the tables, and counts as having always been closed.
WITH dishes AS (
    -- A dish in several sizes is one dish.
    SELECT
        restaurant_id, name, min(nullif(price, 0)) AS price,
        max(coalesce(diet IN ('veg', 'mixed'), false)::INT) AS may_be_veg,
        min(coalesce(diet = 'veg', false)::INT) AS is_veg, min(coalesce(diet = 'non_veg', false)::INT) AS is_non_veg
    FROM raw_menu_items
    WHERE problem IS NULL
    GROUP BY restaurant_id, name
),

menus AS (
    SELECT
        restaurant_id, string_agg(name, ', ' ORDER BY name) AS dishes, median(price) AS dish_price,
        CASE
            WHEN min(is_veg) = 1 THEN 'veg' WHEN max(may_be_veg) = 1 THEN 'mixed' WHEN min(is_non_veg) = 1 THEN 'non_veg'
        END AS dish_diet
    FROM dishes
    GROUP BY restaurant_id
),

listed AS (
    SELECT r.*, m.dishes, m.dish_price, m.dish_diet
    FROM checked_restaurants AS r
    LEFT JOIN menus AS m ON r.restaurant_id = m.restaurant_id
    WHERE r.row_status = 'kept'
),

-- The catalogue's price may be for a meal or for two. Restaurants that have both prices show how a dish's compares.
scales AS (
    SELECT city AS scaled_city, median(price / dish_price) AS scale FROM listed GROUP BY city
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
    restaurant_id, city, name, area, cuisines, coalesce(price, round(dish_price * coalesce(scale, 1) * 1000) / 1000) AS price,
    coalesce(diet, dish_diet) AS diet, coalesce(menu_text || ', ' || dishes, menu_text, dishes) AS menu_text,
    opening_hours, lat, lon, delivery_km, delivery_minutes, listed_at, closed_at, chain, rating, rating_count, features,
    listed_day, has_unreadable_hours, false AS is_delisted
FROM listed
INNER JOIN scales ON city = scaled_city
UNION ALL
SELECT
    restaurant_id, calendar_city, name, area, cuisines, price, diet, menu_text, opening_hours, lat, lon, delivery_km,
    delivery_minutes, listed_at, TIMESTAMP '1970-01-01', chain, rating, rating_count, features, listed_day, false, true
FROM delisted
