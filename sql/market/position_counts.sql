-- Grain: a restaurant at a position of a shelf. Comparing one restaurant across places shows the attention that each gets.
WITH fullest AS (
    SELECT snapshot, city, decay
    FROM horizons
    QUALIFY row_number() OVER (PARTITION BY city ORDER BY last_day DESC, first_day, snapshot) = 1
)

SELECT
    f.city, v.shelf, v.restaurant_id, v.position,
    sum(v.exposure)::DOUBLE * f.decay AS views, sum(v.ordered)::DOUBLE * f.decay AS orders
FROM view_state AS v
INNER JOIN fullest AS f ON v.snapshot = f.snapshot
GROUP BY f.city, f.decay, v.shelf, v.restaurant_id, v.position
