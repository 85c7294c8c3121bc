-- Grain: a listed user's UUID in the other letter case. There are rows only if a log spells some listed user so.
WITH others AS (
    SELECT
        user_id AS listed_id,
        CASE WHEN user_id = lower(user_id) THEN upper(user_id) ELSE lower(user_id) END AS other_id,
        user_id = lower(user_id) AS is_lower
    FROM checked_users
    WHERE
        row_status = 'kept'
        AND regexp_matches(lower(user_id), '^[0-9a-f]{8}-?[0-9a-f]{4}-?[0-9a-f]{4}-?[0-9a-f]{4}-?[0-9a-f]{12}$')
),

unlisted AS (
    SELECT o.* FROM others AS o ANTI JOIN checked_users AS u ON o.other_id = u.user_id
),

logged AS (
    SELECT DISTINCT u.is_lower FROM unlisted AS u SEMI JOIN written_ids AS w ON u.other_id = w.id
)

SELECT listed_id, other_id FROM unlisted SEMI JOIN logged USING (is_lower)
