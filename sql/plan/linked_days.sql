-- Grain: a day that shares an order id with another, after a correction or because the numbers start again.
WITH spanning AS (
    SELECT id_hash FROM log_index WHERE kind = 'order' GROUP BY id_hash HAVING min(day) <> max(day)
)

SELECT DISTINCT day FROM log_index SEMI JOIN spanning USING (id_hash)
