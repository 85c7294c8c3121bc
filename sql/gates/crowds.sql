-- Grain: a new account's day at a restaurant that drew far more new accounts than the rest of the city explains.
-- Together they are trusted as far as the number expected. Each restaurant is set against the others on the same day,
-- so a launch or a campaign that brings new people everywhere is no burst. Personal data.
WITH restaurant_days AS (
    SELECT city, day, day_number, restaurant_id, count(*) AS people, sum(is_new) AS newcomers
    FROM patrons
    GROUP BY city, day, day_number, restaurant_id
),

city_days AS (
    SELECT city, day, day_number, sum(people) AS people, sum(newcomers) AS newcomers
    FROM restaurant_days
    GROUP BY city, day, day_number
),

-- Fewer than five new accounts are never a crowd.
busy AS (
    SELECT
        *,
        coalesce(sum(people) OVER earlier, 0) AS past_people,
        coalesce(sum(newcomers) OVER earlier, 0) AS past_newcomers
    FROM restaurant_days
    WINDOW earlier AS (PARTITION BY city, restaurant_id ORDER BY day_number RANGE BETWEEN 28 PRECEDING AND 1 PRECEDING)
    QUALIFY newcomers >= 5
),

rivals AS (
    SELECT
        b.city, b.day, b.restaurant_id, b.newcomers, b.past_people, b.past_newcomers, b.people - b.newcomers AS regulars,
        sum(CASE WHEN c.day = b.day THEN c.newcomers - b.newcomers END) AS other_newcomers,
        sum(CASE WHEN c.day = b.day THEN c.people - c.newcomers - b.people + b.newcomers END) AS other_regulars,
        greatest(0, sum(CASE WHEN c.day < b.day THEN c.people ELSE 0 END) - b.past_people) AS other_past_people,
        greatest(0, sum(CASE WHEN c.day < b.day THEN c.newcomers ELSE 0 END) - b.past_newcomers) AS other_past_newcomers
    FROM busy AS b
    INNER JOIN restaurants AS r ON b.restaurant_id = r.restaurant_id
    INNER JOIN city_days AS c
        ON b.city = c.city AND c.day BETWEEN least(b.day, greatest(b.day - 28, r.listed_day)) AND b.day
    GROUP BY b.city, b.day, b.restaurant_id, b.people, b.newcomers, b.past_people, b.past_newcomers
),

-- The kindest of three guides to its pull: with today's regulars, with earlier newcomers, and with everyone.
days AS (
    SELECT
        city, day, restaurant_id, newcomers, other_newcomers,
        other_past_people + other_regulars >= 20 AS has_guide,
        (other_newcomers + 1) * greatest(
            regulars / (other_regulars + 5),
            past_newcomers / (other_past_newcomers + 5),
            (past_people + regulars + 1) / (other_past_people + other_regulars + 1)
        ) AS expected
    FROM rivals
),

-- On a launch day nothing tells a burst from a favourite, except that it comes all at once while the city does not.
hours AS (
    SELECT
        p.city, p.day, p.restaurant_id, p.user_id,
        count(*) OVER (
            PARTITION BY p.city, p.day, p.restaurant_id ORDER BY p.at_minute RANGE BETWEEN 59 PRECEDING AND 59 FOLLOWING
        ) AS here,
        count(*) OVER (PARTITION BY p.city, p.day ORDER BY p.at_minute RANGE BETWEEN 59 PRECEDING AND 59 FOLLOWING)
            AS anywhere
    FROM patrons AS p
    SEMI JOIN days AS d ON p.city = d.city AND p.day = d.day AND NOT d.has_guide
    WHERE p.is_new = 1
)

SELECT p.city, p.day, p.restaurant_id, p.user_id, d.expected / d.newcomers AS trust
FROM patrons AS p
INNER JOIN days AS d ON p.city = d.city AND p.day = d.day AND p.restaurant_id = d.restaurant_id
WHERE p.is_new = 1 AND d.has_guide AND d.newcomers > 2 * d.expected + 4 * sqrt(d.expected) + 5
UNION ALL
SELECT h.city, h.day, h.restaurant_id, h.user_id, (d.newcomers - h.here + 1) / (3 * h.here) AS trust
FROM hours AS h
INNER JOIN days AS d ON h.city = d.city AND h.day = d.day AND h.restaurant_id = d.restaurant_id
WHERE
    NOT d.has_guide AND d.other_newcomers >= 20
    AND h.here > 2 * (d.newcomers - h.here) + 10 AND h.anywhere - h.here < 0.6 * d.other_newcomers
