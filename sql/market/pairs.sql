-- Grain: two restaurants that several people have both ordered from, or both opened. `share` is the cosine of those people.
WITH touches AS (
    SELECT snapshot, 'order' AS kind, user_id, restaurant_id, ordered_at AS happened_at
    FROM seen_orders
    WHERE is_delivered AND user_id IS NOT NULL AND trust = 1
    UNION ALL
    SELECT v.snapshot, 'open', a.user_id, a.restaurant_id, a.acted_at
    FROM snapshots AS v
    INNER JOIN actions AS a ON v.city = a.city AND a.day BETWEEN greatest(v.first_day, v.last_day - 27) AND v.last_day
    INNER JOIN seen_restaurants AS r ON v.snapshot = r.snapshot AND a.restaurant_id = r.restaurant_id AND NOT r.is_hidden
    ANTI JOIN bursts AS b ON a.user_id = b.user_id
    ANTI JOIN skipped_days AS s ON a.city = s.city AND a.day = s.day
    WHERE a.kind = 'open'
),

latest AS (
    SELECT snapshot, kind, user_id, restaurant_id
    FROM touches
    GROUP BY snapshot, kind, user_id, restaurant_id
    -- Pairs grow with the square of a user's restaurants, so only their latest count.
    QUALIFY row_number() OVER (PARTITION BY snapshot, kind, user_id ORDER BY max(happened_at) DESC, restaurant_id) <= 20
),

sizes AS (
    SELECT snapshot, kind, restaurant_id, count(*) AS people FROM latest GROUP BY snapshot, kind, restaurant_id
),

shared AS (
    SELECT a.snapshot, a.kind, a.restaurant_id, b.restaurant_id AS other_id, count(*) AS people
    FROM latest AS a
    INNER JOIN latest AS b
        ON a.snapshot = b.snapshot AND a.kind = b.kind AND a.user_id = b.user_id AND a.restaurant_id <> b.restaurant_id
    GROUP BY a.snapshot, a.kind, a.restaurant_id, b.restaurant_id
    HAVING count(*) >= $min_people
)

SELECT p.snapshot, p.kind, p.restaurant_id, p.other_id, (p.people / sqrt((a.people + 10) * (b.people + 10)))::FLOAT AS share
FROM shared AS p
INNER JOIN sizes AS a ON p.snapshot = a.snapshot AND p.kind = a.kind AND p.restaurant_id = a.restaurant_id
INNER JOIN sizes AS b ON p.snapshot = b.snapshot AND p.kind = b.kind AND p.other_id = b.restaurant_id
QUALIFY row_number() OVER (PARTITION BY p.snapshot, p.kind, p.restaurant_id ORDER BY share DESC, p.other_id) <= 100
