-- Grain: a city, metric and group, with the sums that its value and interval come from. They add up across cities.
WITH tallies AS (
    SELECT
        city, metric, unit, is_new_user, is_new_restaurant,
        CASE WHEN is_pending THEN 0 ELSE total END::DOUBLE AS total,
        CASE WHEN is_pending THEN 0 ELSE size END::DOUBLE AS size,
        CASE WHEN is_pending THEN size ELSE 0 END::DOUBLE AS pending
    FROM metric_tallies
),

-- Units are many, so they are grouped once for all the groups. An "old" group is what its "new" one leaves.
units AS (
    SELECT
        city, metric, sum(total) AS total, sum(size) AS size, sum(pending) AS pending,
        sum(total * is_new_user::INT) AS user_total, sum(total * is_new_restaurant::INT) AS restaurant_total,
        sum(size * is_new_user::INT) AS user_size, sum(size * is_new_restaurant::INT) AS restaurant_size,
        sum(pending * is_new_user::INT) AS user_pending, sum(pending * is_new_restaurant::INT) AS restaurant_pending
    FROM tallies
    GROUP BY city, metric, unit
),

grouped AS (
    SELECT city, metric, 'all' AS segment, total, size, pending FROM units
    UNION ALL
    SELECT city, metric, 'new_users', user_total, user_size, user_pending FROM units
    UNION ALL
    SELECT city, metric, 'returning_users', total - user_total, size - user_size, pending - user_pending FROM units
    UNION ALL
    SELECT city, metric, 'new_restaurants', restaurant_total, restaurant_size, restaurant_pending FROM units
    UNION ALL
    SELECT
        city, metric, 'established_restaurants', total - restaurant_total, size - restaurant_size,
        pending - restaurant_pending
    FROM units
)

SELECT
    city, metric, segment, count(*) FILTER (WHERE size > 0) AS units, sum(size)::BIGINT AS size,
    sum(pending)::BIGINT AS pending, sum(total) AS total,
    sum(total * total) AS total_squares, sum(total * size) AS products, sum(size * size) AS size_squares
FROM grouped
WHERE size + pending > 0
GROUP BY city, metric, segment
