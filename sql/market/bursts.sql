-- Grain: an account's day at a restaurant where it came in a burst of new accounts, with the trust that is left to it.
-- The row with no user stands for all of that day's guests there. Personal data.
WITH flagged AS (
    SELECT f.*
    FROM (SELECT * FROM crowds UNION ALL SELECT * FROM pile_ons) AS f
    INNER JOIN city_horizons AS h ON f.city = h.city AND f.day >= h.first_day
),

accounts AS (
    SELECT city, restaurant_id, user_id, min(day) AS first_day, min(trust) AS trust
    FROM flagged
    WHERE user_id IS NOT NULL
    GROUP BY city, restaurant_id, user_id
),

-- An account that is served somewhere else days later, and not in a burst, is a customer after all.
cleared AS (
    SELECT DISTINCT a.restaurant_id, a.user_id
    FROM accounts AS a
    INNER JOIN patrons AS p ON a.user_id = p.user_id AND p.day >= a.first_day + 3 AND p.was_served = 1
    ANTI JOIN accounts AS other ON p.user_id = other.user_id AND p.restaurant_id = other.restaurant_id
)

-- Coming back to the same restaurant earns no trust.
SELECT p.city, p.day, p.restaurant_id, p.user_id, a.trust
FROM patrons AS p
INNER JOIN accounts AS a ON p.user_id = a.user_id AND p.restaurant_id = a.restaurant_id AND p.day >= a.first_day
ANTI JOIN cleared AS c ON a.user_id = c.user_id AND a.restaurant_id = c.restaurant_id
UNION ALL
SELECT city, day, restaurant_id, NULL, min(trust)
FROM flagged
WHERE user_id IS NULL
GROUP BY city, day, restaurant_id
