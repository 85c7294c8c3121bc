-- Grain: a place in the ready-made list of an area, meal and diet.
-- `shift` turns shrinking towards the city's average into shrinking towards the content model's guess.
WITH supply AS (
    SELECT p.vantage, p.area_key, p.meal, p.restaurant_id, p.share * g.shift AS share, r.diet
    FROM popularity AS p
    INNER JOIN restaurants AS r ON p.restaurant_id = r.restaurant_id
    INNER JOIN cities AS c ON r.city = c.city
    INNER JOIN content_guesses AS g ON p.restaurant_id = g.restaurant_id
    INNER JOIN open_meals AS m ON p.restaurant_id = m.restaurant_id AND p.meal = m.meal
    INNER JOIN reach AS h ON p.vantage = h.vantage AND p.area_key = h.area_key AND p.restaurant_id = h.restaurant_id
    -- Before launch, the lists are those of the launch day.
    WHERE r.listed_day <= greatest($day + 1, c.launch_date) AND coalesce(h.km <= r.delivery_km, true)
),

by_diet AS (
    SELECT vantage, area_key, meal, 'any' AS diet, restaurant_id, share, false AS goes_last FROM supply
    UNION ALL
    SELECT vantage, area_key, meal, 'veg', restaurant_id, share, diet IS NULL FROM supply
    WHERE diet IS DISTINCT FROM 'non_veg'
)

SELECT
    vantage, area_key, meal, diet,
    row_number() OVER (PARTITION BY vantage, area_key, meal, diet ORDER BY goes_last, share DESC, restaurant_id) AS place,
    restaurant_id, share
FROM by_diet
-- A starter list may lift a restaurant from any depth.
QUALIFY place <= $list_depth OR restaurant_id IN (SELECT restaurant_id FROM starter_restaurants)
