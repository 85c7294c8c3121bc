-- Grain: a city in the calendar, with how well its logs agree with `users`, where the diets are.
WITH active AS (
    SELECT city, user_id FROM orders WHERE day > $day - 7 AND user_id IS NOT NULL
    UNION
    SELECT city, user_id FROM visits WHERE day > $day - 7 AND user_id IS NOT NULL
    UNION
    SELECT city, user_id FROM actions WHERE day > $day - 7 AND user_id IS NOT NULL
),

ids AS (
    SELECT city, user_id, false AS is_user FROM active ANTI JOIN users USING (user_id)
    UNION ALL
    SELECT NULL, user_id, true FROM users
),

-- Without letter case, hyphens, leading zeros or a float's ".0": what an export may do to an id.
bare AS (
    SELECT
        city, is_user,
        regexp_replace(regexp_replace(replace(lower(user_id), '-', ''), '[.]0+$', ''), '^0+', '') AS bare_id
    FROM ids
),

respelled AS (
    SELECT city, count(*) AS people
    FROM bare
    SEMI JOIN (SELECT bare_id FROM bare WHERE is_user) AS u USING (bare_id)
    WHERE NOT is_user
    GROUP BY city
),

joined AS (
    SELECT city, count(*) AS people FROM active SEMI JOIN users USING (user_id) GROUP BY city
),

customers AS (
    SELECT o.city, o.day, o.user_id, min(u.user_id) AS known_id
    FROM orders AS o
    LEFT JOIN users AS u ON o.user_id = u.user_id
    WHERE o.day > $day - 8 AND o.user_id IS NOT NULL
    GROUP BY o.city, o.day, o.user_id
),

days AS (
    SELECT
        city,
        count(*) FILTER (WHERE day = $day) AS customers,
        count(known_id) FILTER (WHERE day = $day) AS known,
        count(*) FILTER (WHERE day < $day) AS past_customers,
        count(known_id) FILTER (WHERE day < $day) AS past_known,
        count(DISTINCT day) FILTER (WHERE day < $day) AS past_days
    FROM customers
    GROUP BY city
),

-- Each person once, by how they lean: from -1 with all orders at veg restaurants to 1 with all at non_veg ones.
diners AS (
    SELECT
        o.city, coalesce(min(u.diet) = 'veg', false) AS is_veg,
        (sum(CASE r.diet WHEN 'non_veg' THEN 1 WHEN 'veg' THEN -1 ELSE 0 END) / count(*))::DECIMAL(18, 8) AS lean
    FROM orders AS o
    INNER JOIN restaurants AS r ON o.restaurant_id = r.restaurant_id
    LEFT JOIN users AS u ON o.user_id = u.user_id
    WHERE o.day > $day - 28 AND o.user_id IS NOT NULL AND r.diet IS NOT NULL
    GROUP BY o.city, o.user_id
),

diets AS (
    SELECT
        city,
        count(*) FILTER (WHERE is_veg) AS vegetarians, sum(lean) FILTER (WHERE is_veg)::DOUBLE AS vegetarians_lean,
        count(*) FILTER (WHERE NOT is_veg) AS others, sum(lean) FILTER (WHERE NOT is_veg)::DOUBLE AS others_lean
    FROM diners
    GROUP BY city
)

SELECT
    c.city, coalesce(r.people, 0) AS respelled, coalesce(j.people, 0) AS joined,
    d.customers, d.known, d.past_customers, d.past_known, d.past_days,
    m.vegetarians, m.vegetarians_lean, m.others, m.others_lean
FROM cities AS c
LEFT JOIN respelled AS r ON c.city = r.city
LEFT JOIN joined AS j ON c.city = j.city
LEFT JOIN days AS d ON c.city = d.city
LEFT JOIN diets AS m ON c.city = m.city
