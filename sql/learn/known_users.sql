-- Grain: a user whose history training gets to see at a vantage: whoever made a sampled choice, and a sample of the rest.
-- So what leaves the engine is bounded, however many users there are.
WITH customers AS (
    SELECT h.vantage, h.user_id
    FROM histories AS h
    INNER JOIN windows AS w ON h.vantage = w.vantage
    WHERE h.orders_ago = 1
    QUALIFY row_number() OVER (PARTITION BY h.vantage ORDER BY md5(h.user_id)) <= users
)

SELECT vantage, user_id FROM customers
UNION
SELECT vantage, user_id FROM choices WHERE user_id IS NOT NULL
