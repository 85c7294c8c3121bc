-- Grain: one input row of starter lists.
WITH placed AS (
    SELECT
        s.file, s.line, c.city, s.area, s.meal, s.rank, s.restaurant, s.cuisine, s.dish, s.max_price,
        s."from", s.until, s.city AS written_city, s.warning,
        CASE
            WHEN s.problem IS NOT NULL THEN s.problem
            WHEN c.city IS NULL THEN 'city is not in the cities table'
        END AS problem
    FROM raw_starter_lists AS s
    LEFT JOIN city_spellings AS w ON s.city = w.written
    LEFT JOIN cities AS c ON w.city = c.city
)

SELECT
    file, line, city, area, meal, rank, restaurant, cuisine, dish, max_price, "from", until, written_city, warning,
    CASE
        WHEN problem IS NOT NULL THEN problem
        WHEN row_number() OVER (
            PARTITION BY city, area, meal, rank, restaurant, cuisine, dish, max_price, "from", until, problem
            ORDER BY file, line
        ) > 1 THEN 'duplicate'
        ELSE 'kept'
    END AS row_status
FROM placed
