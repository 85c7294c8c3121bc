-- Grain: an id that differs from another only in letter case or leading zeros. Most inputs have none.
WITH ids AS (
    SELECT id, regexp_replace(lower(id), '^0+', '') AS id_key FROM written_ids WHERE id IS NOT NULL GROUP BY id
),

shared_keys AS (
    SELECT id_key FROM ids GROUP BY id_key HAVING count(*) > 1
)

SELECT id, id_key FROM ids SEMI JOIN shared_keys USING (id_key)
