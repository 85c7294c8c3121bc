-- Grain: one input row of actions. A search or a skip names no restaurant, so it belongs to the user's city.
WITH only_city AS (
    SELECT CASE WHEN count(*) = 1 THEN min(city) END AS city FROM cities
),

placed AS (
    SELECT a.*, r.city AS restaurant_city, coalesce(r.city, u.city, f.city, o.city) AS city
    FROM raw_actions AS a
    LEFT JOIN restaurants AS r ON a.restaurant_id = r.restaurant_id
    LEFT JOIN users AS u ON a.user_id = u.user_id
    LEFT JOIN first_cities AS f ON a.user_id = f.user_id
    CROSS JOIN only_city AS o
),

timed AS (
    SELECT
        p.file, p.line, p.user_id, p.kind, p.restaurant_id, p.text, p.seconds, p.city, p.restaurant_city, p.problem,
        p.warning,
        CASE
            WHEN p.acted_at_is_utc THEN p.acted_at ELSE to_utc_timestamp(p.acted_at, coalesce(c.timezone, 'UTC'))
        END AS acted_at,
        CASE
            WHEN p.acted_at_is_utc THEN from_utc_timestamp(p.acted_at, coalesce(c.timezone, 'UTC')) ELSE p.acted_at
        END::DATE AS day
    FROM placed AS p
    LEFT JOIN cities AS c ON p.city = c.city
),

judged AS (
    SELECT
        *,
        CASE
            WHEN day > $day THEN 'after the date of the run'
            WHEN problem IS NOT NULL THEN problem
            WHEN user_id IS NULL THEN 'the action is a guest''s, so it can change no later feed'
            WHEN kind = 'open' AND restaurant_city IS NULL THEN 'restaurant_id is not in the restaurants table'
            WHEN city IS NULL THEN 'the user has no city in the users table, and no order'
        END AS reason
    FROM timed
)

SELECT
    file, line, user_id, city, acted_at, day, kind, restaurant_id, text, seconds, warning,
    CASE
        WHEN reason IS NOT NULL THEN reason
        WHEN row_number() OVER (
            PARTITION BY user_id, acted_at, kind, restaurant_id, text, reason
            ORDER BY file LIKE 'store:%', seconds DESC NULLS LAST
        ) > 1 THEN 'duplicate'
        ELSE 'kept'
    END AS row_status
FROM judged
