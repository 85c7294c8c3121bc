-- Grain: an input row that was set aside for a fault, of each table's first 100,000.
-- Its values stay in the input: they may be anything.
SELECT table_name, file, line::BIGINT AS line, row_status
FROM all_row_statuses
WHERE row_status NOT IN ('kept', 'duplicate', 'after the date of the run') AND file NOT LIKE 'store:%'
QUALIFY row_number() OVER (PARTITION BY table_name ORDER BY file, line) <= 100000
