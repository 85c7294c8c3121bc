-- Grain: one of a user's latest orders, newest first. Personal data.
SELECT
    vantage, user_id,
    row_number() OVER (PARTITION BY vantage, user_id ORDER BY ordered_at DESC, order_id) AS orders_ago,
    restaurant_id, days_ago, meal, area_key, round(lat * 1000) / 1000 AS lat, round(lon * 1000) / 1000 AS lon
FROM seen_orders
WHERE is_delivered AND user_id IS NOT NULL
QUALIFY orders_ago <= 40
