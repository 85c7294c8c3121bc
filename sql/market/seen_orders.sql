-- Grain: an order that a snapshot can see, with the weight that it carries in popularity.
-- Sums here and elsewhere go through DECIMAL. Sums of floats depend on row order, and releases must not.
WITH seen AS (
    SELECT
        v.snapshot, o.order_id, o.user_id, o.restaurant_id, o.ordered_at, o.day, o.meal, o.area, o.lat, o.lon, o.rating,
        hour(o.local_at) AS hour,
        coalesce(lower(o.area), '') AS area_key,
        coalesce('user ' || o.user_id, 'guest ' || o.order_id) AS person,  -- Guests never add up to one giant user.
        o.status = 'delivered' AS is_delivered,
        a.order_id IS NOT NULL AS is_from_view,
        coalesce(a.shelf = 'order_again', false) AS is_from_order_again,
        coalesce(b.trust, 1) AS trust,
        date_diff('day', o.day, v.last_day) AS days_ago,
        CASE WHEN o.status = 'delivered' THEN power(0.5, date_diff('day', o.day, v.last_day) / v.half_life) ELSE 0 END AS decay
    FROM horizons AS v
    INNER JOIN orders AS o ON v.city = o.city AND o.day BETWEEN v.first_day AND v.last_day
    INNER JOIN seen_restaurants AS r ON v.snapshot = r.snapshot AND o.restaurant_id = r.restaurant_id AND NOT r.is_hidden
    LEFT JOIN attributions AS a ON o.city = a.city AND o.order_id = a.order_id
    LEFT JOIN bursts AS b
        ON o.day = b.day AND o.restaurant_id = b.restaurant_id AND o.user_id IS NOT DISTINCT FROM b.user_id
    ANTI JOIN skipped_days AS s ON o.city = s.city AND o.day = s.day
),

habits AS (
    SELECT
        snapshot, person, restaurant_id,
        sum(decay::DECIMAL(18, 8))::DOUBLE AS total,
        min(ordered_at) FILTER (WHERE is_delivered) AS first_at
    FROM seen
    GROUP BY snapshot, person, restaurant_id
),

people AS (
    SELECT
        snapshot, person,
        sum(least(total, $user_restaurant_cap)::DECIMAL(18, 8))::DOUBLE AS total,
        min(first_at) AS first_at
    FROM habits
    GROUP BY snapshot, person
)

SELECT
    d.*,
    coalesce(d.ordered_at = p.first_at, false) AS is_first_order,
    coalesce(d.ordered_at > h.first_at, false) AS is_repeat,
    -- However much one person orders, they count for little at one restaurant and for a bit more overall.
    d.decay * $user_restaurant_cap / greatest(h.total, $user_restaurant_cap) * $user_cap / greatest(p.total, $user_cap)
    * d.trust AS weight
FROM seen AS d
INNER JOIN habits AS h ON d.snapshot = h.snapshot AND d.person = h.person AND d.restaurant_id = h.restaurant_id
INNER JOIN people AS p ON d.snapshot = p.snapshot AND d.person = p.person
