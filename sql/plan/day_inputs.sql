-- Grain: a day of a log, with a checksum of its rows and of all that they look up.
-- A day rests only on the restaurants and users that it names, so a new one costs nothing.
WITH restaurants_named AS (
    SELECT
        i.day, i.n, i.last_update, i.checksum AS row_sum,
        hash(i.restaurant_id, i.city, i.timezone, r.established_day) AS lookup
    FROM log_index AS i
    LEFT JOIN restaurant_clocks AS r ON i.restaurant_id = r.restaurant_id
    WHERE i.kind = 'restaurant'
),

users_named AS (
    SELECT i.day, i.user_id, max(l.user_id) AS account, max(i.is_unplaced) AS is_unplaced
    FROM log_index AS i
    LEFT JOIN identities AS l ON i.user_id = l.anonymous_id
    WHERE i.kind = 'user' AND (i.is_unplaced OR l.user_id IS NOT NULL)
    GROUP BY i.day, i.user_id
),

inputs AS (
    SELECT day, n, last_update, row_sum + lookup::DECIMAL(38, 0) AS checksum FROM restaurants_named
    UNION ALL
    SELECT n.day, 0, NULL, hash(n.user_id, n.account, u.city, u.area, f.city)::DECIMAL(38, 0)
    FROM users_named AS n
    LEFT JOIN users AS u ON coalesce(n.account, n.user_id) = u.user_id AND n.is_unplaced
    LEFT JOIN first_cities AS f ON coalesce(n.account, n.user_id) = f.user_id AND n.is_unplaced
    WHERE coalesce(n.account, u.city, f.city) IS NOT NULL
)

SELECT day, sum(n)::BIGINT AS n, max(last_update) AS last_update, sum(checksum)::TEXT AS checksum FROM inputs GROUP BY day
