-- Grain: an order id that may be on several input rows. Only those need sorting, which would cost several times as much.
WITH repeats AS (
    SELECT hash(order_id) AS id_hash FROM raw_orders GROUP BY 1 HAVING count(*) > 1
)

SELECT DISTINCT o.order_id FROM raw_orders AS o SEMI JOIN repeats AS r ON hash(o.order_id) = r.id_hash
