-- Grain: an input row of orders whose id is on other rows too, with the order that it is a copy of and its rank there.
-- Many tills start their numbers again each day, or count for each restaurant. Such an id gets its time and restaurant added.
WITH copies AS (
    SELECT *, file LIKE 'store:%' AS is_stored, floor(epoch(ordered_at))::BIGINT AS placed_second
    FROM placed_orders
    SEMI JOIN repeated_orders USING (order_id)
    WHERE problem IS NULL
),

-- A correction changes one of an order's customer, restaurant and time. Rows that differ in two are two orders.
ids AS (
    SELECT
        city, order_id,
        -- Ids that stay within a day are judged with that day's, so that it can be cleaned alone.
        CASE WHEN min(local_at::DATE) = max(local_at::DATE) THEN min(local_at::DATE) ELSE DATE '1800-01-01' END AS pool,
        coalesce(min(user_id) <> max(user_id), false)::INT + (min(restaurant_id) <> max(restaurant_id))::INT
        + (min(placed_second) <> max(placed_second))::INT >= 2 AS differs_twice,
        max(placed_second) - min(placed_second) >= 6 * 3600 AS is_far_apart,
        -- An update, a cancellation or the export's own version of a stored order would explain another time.
        count(updated_at) > 0 OR min(status) = 'cancelled' OR (count(*) = 2 AND sum(is_stored::INT) = 1) AS is_amended
    FROM copies
    GROUP BY city, order_id
),

-- Where most ids are plainly reused, so is the one that a regular got twice at the same restaurant.
habits AS (
    SELECT city, pool, sum(differs_twice::INT) >= sum((is_far_apart AND NOT differs_twice)::INT) AS reuses_ids
    FROM ids
    GROUP BY city, pool
),

named AS (
    SELECT
        c.*,
        CASE
            WHEN i.differs_twice OR (i.is_far_apart AND (h.reuses_ids OR NOT i.is_amended))
                THEN c.order_id || '@' || (
                    min(c.placed_second) OVER (
                        PARTITION BY c.city, c.order_id, c.restaurant_id, c.user_id, c.local_at::DATE
                    )
                )::TEXT || '@' || c.restaurant_id
            ELSE c.order_id
        END AS unique_id
    FROM copies AS c
    INNER JOIN ids AS i ON c.city = i.city AND c.order_id = i.order_id
    INNER JOIN habits AS h ON c.city = h.city AND i.pool = h.pool
)

-- The latest update wins, then the export over the store, and then 'cancelled'. The rest only breaks ties.
SELECT
    file, line, unique_id,
    row_number() OVER (
        PARTITION BY city, unique_id
        ORDER BY
            is_updated_later, updated_at DESC NULLS LAST, is_stored, status, rating NULLS LAST, ordered_at,
            restaurant_id, user_id NULLS LAST, area NULLS LAST, lat NULLS LAST, lon NULLS LAST, request_id NULLS LAST
    ) AS place
FROM named
