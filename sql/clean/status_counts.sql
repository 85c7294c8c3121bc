-- Grain: the rows of one table and file that met the same status, with the first one's line.
SELECT
    table_name, file, row_status, warning, file LIKE 'store:%' AS is_stored, min(line) AS line, sum(n)::BIGINT AS n,
    sum(CASE WHEN is_undated THEN n ELSE 0 END)::BIGINT AS undated
FROM all_row_statuses
GROUP BY table_name, file, row_status, warning
