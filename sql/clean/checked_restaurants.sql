-- Grain: one input row of restaurants. Times are in UTC.
WITH placed AS (
    SELECT
        r.file, r.line, r.restaurant_id, c.city, r.name, r.area, r.cuisines, nullif(r.price, 0) AS price, r.diet,
        r.menu_text, r.lat, r.lon, nullif(r.delivery_km, 0) AS delivery_km, r.delivery_minutes,
        r.chain, nullif(r.rating, 0) AS rating, r.rating_count, r.features,
        coalesce(c.timezone, 'UTC') AS timezone,
        CASE WHEN h.text IS NULL THEN r.opening_hours END AS opening_hours,
        h.text IS NOT NULL AS has_unreadable_hours,
        CASE
            WHEN r.listed_at_is_utc AND r.listed_at IS NOT NULL THEN r.listed_at
            ELSE to_utc_timestamp(coalesce(r.listed_at, c.launch_date::TIMESTAMP), coalesce(c.timezone, 'UTC'))
        END AS listed_at,
        least(
            CASE
                WHEN r.closed_at_is_utc THEN r.closed_at ELSE to_utc_timestamp(r.closed_at, coalesce(c.timezone, 'UTC'))
            END,
            -- A flag does not say since when, so the restaurant closes as the run's day ends.
            CASE
                WHEN r.active = 'no' OR r.deleted = 'yes'
                    THEN to_utc_timestamp($day::TIMESTAMP + INTERVAL 1439 MINUTE, coalesce(c.timezone, 'UTC'))
            END
        ) AS closed_at,
        CASE
            WHEN r.updated_at_is_utc THEN r.updated_at ELSE to_utc_timestamp(r.updated_at, coalesce(c.timezone, 'UTC'))
        END AS updated_at,
        coalesce(r.problem, CASE WHEN c.city IS NULL THEN 'city is not in the cities table' END) AS problem,
        coalesce(
            r.warning, CASE WHEN h.text IS NOT NULL THEN 'opening_hours is not like "11am to 3pm (Mon-Sat)"' END
        ) AS warning
    FROM raw_restaurants AS r
    LEFT JOIN city_spellings AS w ON r.city = w.written
    LEFT JOIN cities AS c ON w.city = c.city
    LEFT JOIN unreadable_hours AS h ON r.opening_hours = h.text
),

copies AS (
    SELECT
        *,
        rank() OVER (PARTITION BY restaurant_id, problem ORDER BY updated_at DESC NULLS LAST) = 1 AS is_newest,
        -- Between equally new copies the more careful one wins: closed before open, non_veg before veg. The rest only
        -- breaks ties.
        row_number() OVER (
            PARTITION BY restaurant_id, problem
            ORDER BY
                updated_at DESC NULLS LAST,
                closed_at NULLS LAST, CASE diet WHEN 'non_veg' THEN 0 WHEN 'mixed' THEN 1 WHEN 'veg' THEN 2 ELSE 3 END,
                city, delivery_km NULLS LAST, listed_at, name NULLS LAST, area NULLS LAST, cuisines NULLS LAST,
                price NULLS LAST, menu_text NULLS LAST, opening_hours NULLS LAST, lat NULLS LAST, lon NULLS LAST,
                delivery_minutes NULLS LAST, chain NULLS LAST, rating NULLS LAST, rating_count NULLS LAST,
                features NULLS LAST, has_unreadable_hours DESC
        ) AS copy
    FROM placed
),

-- Spark cannot put two DISTINCT lists in one SELECT.
newest AS (
    SELECT
        *,
        CASE WHEN row_number() OVER (PARTITION BY restaurant_id, menu_text ORDER BY copy) = 1 THEN menu_text END AS dish,
        CASE WHEN row_number() OVER (PARTITION BY restaurant_id, cuisines ORDER BY copy) = 1 THEN cuisines END AS cuisine
    FROM copies
    WHERE is_newest AND problem IS NULL
),

-- An export that joins a restaurant to its dishes or cuisines has a row for each.
merged AS (
    SELECT
        restaurant_id,
        min(city) <> max(city) AS is_in_two_cities,
        string_agg(dish, ', ' ORDER BY dish) AS menu_text,
        string_agg(cuisine, ',' ORDER BY cuisine) AS cuisines,
        CASE WHEN count(dish) > 1 THEN median(price) END AS price,
        coalesce(min(opening_hours) <> max(opening_hours), false) AS has_several_hours,
        min(name) <> max(name) OR min(diet) <> max(diet) OR min(area) <> max(area) OR min(lat) <> max(lat)
        OR (min(price) <> max(price) AND count(dish) < 2) AS disagrees
    FROM newest
    GROUP BY restaurant_id
)

SELECT
    c.file, c.line, c.restaurant_id, c.city, c.name, c.area, m.cuisines, coalesce(m.price, c.price) AS price, c.diet,
    m.menu_text, CASE WHEN NOT m.has_several_hours THEN c.opening_hours END AS opening_hours, c.lat, c.lon,
    c.delivery_km, c.delivery_minutes, c.listed_at, c.closed_at, c.chain, c.rating, c.rating_count, c.features,
    c.has_unreadable_hours OR coalesce(m.has_several_hours, false) AS has_unreadable_hours,
    from_utc_timestamp(c.listed_at, c.timezone)::DATE AS listed_day,
    CASE
        WHEN c.warning IS NOT NULL THEN c.warning
        WHEN m.has_several_hours THEN 'the restaurant has copies with other opening_hours; put them in one cell'
        WHEN m.disagrees THEN 'the restaurant has copies that differ; add updated_at to say which is the newest'
    END AS warning,
    CASE
        WHEN c.problem IS NOT NULL THEN c.problem
        WHEN m.is_in_two_cities THEN 'restaurant_id is used in two cities, so its orders cannot be placed'
        WHEN c.copy > 1 THEN 'duplicate'
        ELSE 'kept'
    END AS row_status
FROM copies AS c
LEFT JOIN merged AS m ON c.restaurant_id = m.restaurant_id
