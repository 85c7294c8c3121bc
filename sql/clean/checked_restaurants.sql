-- Grain: one input row of restaurants. Times are in UTC.
WITH placed AS (
    SELECT
        r.file, r.line, r.restaurant_id, c.city, r.name, r.area, r.cuisines, nullif(r.price, 0) AS price, r.diet,
        r.menu_text, r.lat, r.lon, nullif(r.delivery_km, 0) AS delivery_km, r.delivery_minutes, c.timezone,
        r.chain, nullif(r.rating, 0) AS rating, r.rating_count,
        CASE WHEN h.text IS NULL THEN r.opening_hours END AS opening_hours,
        h.text IS NOT NULL AS has_unreadable_hours,
        CASE
            WHEN r.listed_at_is_utc THEN r.listed_at
            ELSE to_utc_timestamp(coalesce(r.listed_at, c.launch_date::TIMESTAMP), coalesce(c.timezone, 'UTC'))
        END AS listed_at,
        CASE
            WHEN r.closed_at_is_utc THEN r.closed_at ELSE to_utc_timestamp(r.closed_at, coalesce(c.timezone, 'UTC'))
        END AS closed_at,
        coalesce(r.problem, CASE WHEN c.city IS NULL THEN 'city is not in the cities table' END) AS problem,
        coalesce(
            r.warning, CASE WHEN h.text IS NOT NULL THEN 'opening_hours is not like "11am to 3pm (Mon-Sat)"' END
        ) AS warning
    FROM raw_restaurants AS r
    LEFT JOIN cities AS c ON lower(r.city) = lower(c.city)
    LEFT JOIN unreadable_hours AS h ON r.opening_hours = h.text
),

copies AS (
    SELECT
        *,
        -- Between copies the more careful one wins: closed before open, non_veg before veg. The rest only breaks ties.
        row_number() OVER (
            PARTITION BY restaurant_id, problem
            ORDER BY
                closed_at NULLS LAST, CASE diet WHEN 'non_veg' THEN 0 WHEN 'mixed' THEN 1 WHEN 'veg' THEN 2 ELSE 3 END,
                city, delivery_km NULLS LAST, listed_at, name NULLS LAST, area NULLS LAST, cuisines NULLS LAST,
                price NULLS LAST, menu_text NULLS LAST, opening_hours NULLS LAST, lat NULLS LAST, lon NULLS LAST,
                delivery_minutes NULLS LAST, chain NULLS LAST, rating NULLS LAST, rating_count NULLS LAST,
                has_unreadable_hours DESC
        ) AS copy,
        min(city) OVER (PARTITION BY restaurant_id, problem) <> max(city) OVER (PARTITION BY restaurant_id, problem)
            AS is_in_two_cities
    FROM placed
)

SELECT
    file, line, restaurant_id, city, name, area, cuisines, price, diet, menu_text, opening_hours, lat, lon, delivery_km,
    delivery_minutes, listed_at, closed_at, chain, rating, rating_count, has_unreadable_hours, warning,
    from_utc_timestamp(listed_at, coalesce(timezone, 'UTC'))::DATE AS listed_day,
    CASE
        WHEN problem IS NOT NULL THEN problem
        WHEN is_in_two_cities THEN 'restaurant_id is used in two cities, so its orders cannot be placed'
        WHEN copy > 1 THEN 'duplicate'
        ELSE 'kept'
    END AS fate
FROM copies
