-- Grain: a city, first date, metric and group, with the sums that its value and interval come from. They add up across cities.
WITH tallies AS (
    SELECT
        city, since, metric, unit, is_new_user, is_new_restaurant,
        CASE WHEN is_pending THEN 0 ELSE total END::DOUBLE AS total,
        CASE WHEN is_pending THEN 0 ELSE size END::DOUBLE AS size,
        CASE WHEN is_pending THEN size ELSE 0 END::DOUBLE AS pending,
        CASE WHEN is_pending THEN coalesce(total, 0) ELSE 0 END::DOUBLE AS so_far
    FROM metric_tallies
),

-- Units are many, so they are grouped once for all the groups. An "old" group is what its "new" one leaves.
units AS (
    SELECT
        city, since, metric, sum(total) AS total, sum(size) AS size, sum(pending) AS pending, sum(so_far) AS so_far,
        sum(total * is_new_user::INT) AS user_total, sum(total * is_new_restaurant::INT) AS restaurant_total,
        sum(size * is_new_user::INT) AS user_size, sum(size * is_new_restaurant::INT) AS restaurant_size,
        sum(pending * is_new_user::INT) AS user_pending, sum(pending * is_new_restaurant::INT) AS restaurant_pending
    FROM tallies
    GROUP BY city, since, metric, unit
),

grouped AS (
    SELECT city, since, metric, 'all' AS segment, total, size, pending, so_far FROM units
    UNION ALL
    SELECT city, since, metric, 'new_users', user_total, user_size, user_pending, 0 FROM units
    UNION ALL
    SELECT city, since, metric, 'returning_users', total - user_total, size - user_size, pending - user_pending, 0
    FROM units
    UNION ALL
    SELECT city, since, metric, 'new_restaurants', restaurant_total, restaurant_size, restaurant_pending, 0 FROM units
    UNION ALL
    SELECT
        city, since, metric, 'established_restaurants', total - restaurant_total, size - restaurant_size,
        pending - restaurant_pending, 0
    FROM units
)

SELECT
    city, since, metric, segment, count(*) FILTER (WHERE size > 0) AS units, sum(size)::BIGINT AS size,
    sum(pending)::BIGINT AS pending, sum(total) AS total, sum(total * total) AS total_squares,
    sum(total * size) AS products, sum(size * size) AS size_squares, sum(so_far) AS so_far
FROM grouped
WHERE size + pending > 0
GROUP BY city, since, metric, segment
