-- Grain: one input row of identities. One row is kept for each anonymous id: its first link.
WITH zones AS (
    SELECT min(timezone) AS timezone FROM cities
),

-- A link stays in force after it has left the export.
links AS (
    SELECT * FROM raw_identities
    UNION ALL
    SELECT s.* FROM stored_identities AS s ANTI JOIN raw_identities AS r ON s.anonymous_id = r.anonymous_id
),

timed AS (
    SELECT
        i.*,
        CASE
            WHEN i.linked_at_is_utc THEN from_utc_timestamp(i.linked_at, coalesce(c.timezone, z.timezone, 'UTC'))
            ELSE i.linked_at
        END AS local_at,
        CASE
            WHEN i.linked_at_is_utc THEN i.linked_at
            ELSE to_utc_timestamp(i.linked_at, coalesce(c.timezone, z.timezone, 'UTC'))
        END AS utc_at
    FROM links AS i
    LEFT JOIN users AS u ON i.user_id = u.user_id
    LEFT JOIN cities AS c ON u.city = c.city
    CROSS JOIN zones AS z
),

judged AS (
    SELECT
        *,
        CASE
            WHEN local_at::DATE > $day THEN 'after the date of the run'
            WHEN problem IS NOT NULL THEN problem
            WHEN anonymous_id = user_id THEN 'duplicate'
        END AS reason
    FROM timed
),

ranked AS (
    SELECT
        *,
        row_number() OVER (PARTITION BY anonymous_id, reason ORDER BY utc_at NULLS FIRST, user_id) AS place,
        min(user_id) OVER (PARTITION BY anonymous_id, reason) <> max(user_id) OVER (PARTITION BY anonymous_id, reason)
            AS is_shared
    FROM judged
)

-- An account may itself have been merged into another.
SELECT
    r.file, r.line, r.anonymous_id, coalesce(nullif(m.user_id, r.anonymous_id), r.user_id) AS user_id,
    r.utc_at AS linked_at,
    coalesce(r.warning, CASE WHEN r.is_shared THEN 'anonymous_id has several accounts, and counts for the first' END)
        AS warning,
    coalesce(r.reason, CASE WHEN r.place > 1 THEN 'duplicate' ELSE 'kept' END) AS row_status
FROM ranked AS r
LEFT JOIN ranked AS m ON r.user_id = m.anonymous_id AND m.place = 1 AND m.reason IS NULL
