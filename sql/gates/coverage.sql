-- Grain: a city with recent customers, and two signs that they should be in `users`: the share of the other cities'
-- customers who are, and how many of its rows match no order at all, for each customer.
WITH shares AS (
    SELECT city, count(*) AS customers, count(*) FILTER (WHERE is_known) AS known
    FROM customer_cities
    WHERE is_recent
    GROUP BY city
),

idle AS (
    SELECT u.city, count(*) AS people
    FROM users AS u
    ANTI JOIN customer_cities AS c ON u.user_id = c.user_id
    GROUP BY u.city
)

SELECT
    s.city,
    (sum(s.known) OVER () - s.known) / (sum(s.customers) OVER () - s.customers + 10) AS known_elsewhere,
    (coalesce(own.people, 0) + coalesce(unplaced.people, 0)) / s.customers AS idle_users
FROM shares AS s
LEFT JOIN idle AS own ON s.city = own.city
LEFT JOIN idle AS unplaced ON unplaced.city IS NULL
