-- Grain: an area, meal and restaurant: the orders that it got, and those that an average restaurant would have got
-- in its place. Orders that followed a view are expected in proportion to views, so past exposure earns nothing.
-- The others are expected in proportion to time listed. Both lean towards what is close.
WITH placed AS (
    SELECT o.vantage, coalesce(a.area_key, '') AS area_key, o.meal, o.restaurant_id, o.person, o.weight, o.is_from_view
    FROM seen_orders AS o
    LEFT JOIN areas AS a ON o.vantage = a.vantage AND o.area_key = a.area_key
    WHERE o.is_delivered
),

sales AS (
    SELECT vantage, area_key, meal, restaurant_id, sum(weight::DECIMAL(18, 8))::DOUBLE AS orders
    FROM placed
    GROUP BY vantage, area_key, meal, restaurant_id
),

demand AS (
    SELECT
        vantage, area_key, meal, count(DISTINCT person) AS people,
        sum(weight::DECIMAL(18, 8))::DOUBLE AS orders,
        sum(CASE WHEN is_from_view THEN weight ELSE 0 END::DECIMAL(18, 8))::DOUBLE AS from_views,
        sum(sum(weight::DECIMAL(18, 8))) OVER (PARTITION BY vantage, meal)::DOUBLE AS city_orders
    FROM placed
    GROUP BY vantage, area_key, meal
),

chances AS (
    SELECT
        r.vantage, r.area_key, m.meal, r.restaurant_id, r.closeness,
        coalesce(s.orders, 0) AS orders,
        coalesce(d.people, 0) AS people,
        coalesce(d.orders, 0) AS demand,
        coalesce(d.from_views, 0) AS from_views,
        r.closeness * t.listed_share AS by_listing,
        -- Views that were logged with no area are spread over the areas as the orders are.
        r.closeness * (coalesce(own.views, 0) + coalesce(unplaced.views * d.orders / nullif(d.city_orders, 0), 0))
            AS by_views
    FROM reach AS r
    CROSS JOIN (SELECT DISTINCT meal FROM meal_hours) AS m
    INNER JOIN tenures AS t ON r.vantage = t.vantage AND r.restaurant_id = t.restaurant_id
    LEFT JOIN demand AS d ON r.vantage = d.vantage AND r.area_key = d.area_key AND m.meal = d.meal
    LEFT JOIN sales AS s
        ON r.vantage = s.vantage AND r.area_key = s.area_key AND m.meal = s.meal AND r.restaurant_id = s.restaurant_id
    LEFT JOIN (SELECT * FROM exposures WHERE area_key <> '') AS own
        ON r.vantage = own.vantage AND r.area_key = own.area_key AND m.meal = own.meal
        AND r.restaurant_id = own.restaurant_id
    LEFT JOIN (SELECT * FROM exposures WHERE area_key = '') AS unplaced
        ON r.vantage = unplaced.vantage AND m.meal = unplaced.meal AND r.restaurant_id = unplaced.restaurant_id
),

totals AS (
    SELECT
        vantage, area_key, meal,
        nullif(sum(by_listing::DECIMAL(18, 8))::DOUBLE, 0) AS by_listing,
        nullif(sum(by_views::DECIMAL(18, 8))::DOUBLE, 0) AS by_views
    FROM chances
    GROUP BY vantage, area_key, meal
)

SELECT
    c.vantage, c.area_key, c.meal, c.restaurant_id, c.closeness, c.people, c.orders,
    coalesce(
        c.from_views * c.by_views / t.by_views + (c.demand - c.from_views) * c.by_listing / t.by_listing,
        c.demand * c.by_listing / t.by_listing,
        0
    ) AS expected
FROM chances AS c
INNER JOIN totals AS t ON c.vantage = t.vantage AND c.area_key = t.area_key AND c.meal = t.meal
