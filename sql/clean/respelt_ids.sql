-- Grain: a log's file with ids that are spelt otherwise in the users, the restaurants or another file.
WITH spellings AS (
    SELECT
        w.file, w.id, s.id_key, min(w.line) AS line, max(w.is_listed::INT) AS listed, max(w.is_veg::INT) AS veg
    FROM written_ids AS w
    INNER JOIN similar_ids AS s ON w.id = s.id
    GROUP BY w.file, w.id, s.id_key
),

by_file AS (
    SELECT id_key, count(*) AS spellings FROM spellings GROUP BY id_key, file
),

-- Two spellings are two ids if both are listed, or if one file has both and no vegetarian depends on it.
id_keys AS (
    SELECT
        s.id_key, max(s.veg) AS veg, min(s.file) AS first_file, max(s.file) AS last_file,
        min(CASE WHEN s.listed = 1 THEN s.id END) AS listed_id,
        min(CASE WHEN s.listed = 1 THEN s.file END) AS listed_file,
        count(DISTINCT CASE WHEN s.listed = 1 THEN s.id END) > 1 AS are_both_listed,
        count(DISTINCT CASE WHEN s.listed = 1 THEN s.id END) > 1 OR (max(f.most) > 1 AND max(s.veg) = 0) AS are_distinct
    FROM spellings AS s
    INNER JOIN (SELECT id_key, max(spellings) AS most FROM by_file GROUP BY id_key) AS f ON s.id_key = f.id_key
    GROUP BY s.id_key
),

-- Where short ids often differ only in case, a few will look respelt by chance.
verdict AS (
    SELECT sum((NOT are_distinct)::INT) > sum((are_both_listed OR (are_distinct AND listed_id IS NULL))::INT) AS is_respelt
    FROM id_keys
),

sizes AS (
    SELECT file, count(DISTINCT id) AS ids FROM written_ids GROUP BY file
)

SELECT
    s.file, min(s.line) AS line, count(*) AS ids, count(*) / min(z.ids) AS share,
    min(coalesce(k.listed_file, nullif(k.first_file, s.file), k.last_file)) AS other_file,
    max(k.veg) = 1 AS hides_a_diet
FROM spellings AS s
INNER JOIN id_keys AS k ON s.id_key = k.id_key
INNER JOIN sizes AS z ON s.file = z.file
CROSS JOIN verdict AS v
WHERE v.is_respelt AND NOT k.are_distinct AND s.id IS DISTINCT FROM k.listed_id
GROUP BY s.file
