-- Grain: something that a split of a log holds on a local day, by `kind`. DuckDB runs it, beside the split. Personal data.
WITH placed AS MATERIALIZED (
    SELECT
        e.*, r.city, r.timezone,
        CASE
            WHEN NOT e.is_utc OR r.timezone IS NULL THEN e.happened_at
            -- Where the clocks never change, adding the offset is several times faster than asking the calendar.
            WHEN r.fixed_minutes IS NOT NULL AND e.happened_at BETWEEN '2020-01-02' AND '2049-12-01'
                THEN e.happened_at + to_minutes(r.fixed_minutes)
            ELSE from_utc_timestamp(e.happened_at, r.timezone)
        END::DATE AS day
    FROM events AS e
    LEFT JOIN restaurant_clocks AS r ON e.restaurant_id = r.restaurant_id
),

restaurants AS (
    SELECT
        file_split, day, file, restaurant_id, city, timezone, is_utc, min(line) AS line, count(*) AS n,
        count(*) FILTER (WHERE problem IS NULL) AS sound, min(happened_at) FILTER (WHERE problem IS NULL) AS first_at,
        max(updated_at)::DATE + 1 AS last_update, sum(row_hash)::DECIMAL(38, 0) AS checksum
    FROM placed
    WHERE day IS NOT NULL
    GROUP BY ALL
)

SELECT
    'restaurant' AS kind, * EXCLUDE (is_utc, first_at),
    CASE WHEN is_utc THEN first_at ELSE to_utc_timestamp(first_at, coalesce(timezone, 'UTC')) END AS first_at
FROM restaurants
UNION ALL BY NAME
SELECT 'user' AS kind, file_split, day, file, user_id, min(line) AS line, bool_or(is_unplaced) AS is_unplaced
FROM placed
WHERE day IS NOT NULL AND user_id IS NOT NULL
GROUP BY file_split, day, file, user_id
UNION ALL BY NAME
SELECT 'order' AS kind, file_split, day, (hash(city, order_id) >> 1)::BIGINT AS id_hash
FROM placed
WHERE day IS NOT NULL AND order_id IS NOT NULL
UNION ALL BY NAME
SELECT 'undated' AS kind, file_split, file, line, city, problem FROM placed WHERE day IS NULL
