-- Grain: a user who gets a list of their own, with the meal and place that it is made for. Personal data.
WITH usual_meals AS (
    SELECT snapshot, user_id, meal, sum(count(*)) OVER (PARTITION BY snapshot, user_id)::BIGINT AS orders
    FROM histories
    GROUP BY snapshot, user_id, meal
    QUALIFY row_number() OVER (PARTITION BY snapshot, user_id ORDER BY count(*) DESC, meal) = 1
),

customers AS (
    SELECT h.snapshot, h.user_id, m.meal, m.orders, nullif(h.area_key, '') AS area, h.lat, h.lon
    FROM histories AS h
    INNER JOIN usual_meals AS m ON h.snapshot = m.snapshot AND h.user_id = m.user_id
    WHERE h.orders_ago = 1 AND h.days_ago < $user_list_days
),

newcomers AS (
    SELECT v.snapshot, u.user_id, u.area
    FROM snapshots AS v
    INNER JOIN users AS u ON v.city = u.city
    ANTI JOIN customers AS c ON v.snapshot = c.snapshot AND u.user_id = c.user_id
    WHERE
        $user_list_days > 0 AND u.favourite_cuisines IS NOT NULL
        AND coalesce(u.signed_up_at::DATE BETWEEN $day - $user_list_days AND $day, true)
)

SELECT snapshot, user_id, orders, meal, area, lat, lon FROM customers
UNION ALL
SELECT snapshot, user_id, 0, NULL, area, NULL, NULL FROM newcomers
