-- Grain: a user of a snapshot, with the bucket that holds their rows. The profiles, which cities share, are snapshot -1.
-- The hash is that of store/user_buckets.py. Personal data.
WITH members AS (
    SELECT snapshot, user_id FROM askers
    UNION
    SELECT snapshot, user_id FROM listed_users
    UNION
    SELECT -1, user_id FROM release_profiles
),

counts AS (
    SELECT m.snapshot, ceil(count(*) / s.users)::BIGINT AS buckets
    FROM members AS m
    CROSS JOIN bucket_size AS s
    GROUP BY m.snapshot, s.users
),

hashed AS (
    SELECT snapshot, user_id, substring(sha256(user_id), 1, 4) AS digits FROM members
)

SELECT
    h.snapshot, h.user_id, c.buckets,
    (
        4096 * strpos('123456789abcdef', substring(h.digits, 1, 1))
        + 256 * strpos('123456789abcdef', substring(h.digits, 2, 1))
        + 16 * strpos('123456789abcdef', substring(h.digits, 3, 1))
        + strpos('123456789abcdef', substring(h.digits, 4, 1))
    ) % c.buckets AS bucket
FROM hashed AS h
INNER JOIN counts AS c ON h.snapshot = c.snapshot
