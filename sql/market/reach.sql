-- Grain: an area and a restaurant. `closeness` is how much the distance alone favours the pair.
WITH distances AS (
    SELECT
        a.vantage, a.area_key, r.restaurant_id, r.area_key AS own_area_key, r.lat IS NOT NULL AS is_located,
        111.195 * sqrt(
            power(a.lat - coalesce(r.lat, own.lat), 2)
            + power((a.lon - coalesce(r.lon, own.lon)) * cos(radians(a.lat)), 2)
        ) AS km
    FROM areas AS a
    INNER JOIN seen_restaurants AS r ON a.vantage = r.vantage
    LEFT JOIN areas AS own ON r.vantage = own.vantage AND r.area_key = own.area_key
)

SELECT
    vantage, area_key, restaurant_id,
    CASE WHEN is_located THEN km END AS km,
    CASE
        WHEN area_key = '' THEN 1
        WHEN km IS NOT NULL THEN power(1 + least(km, 100) / 2, -2)
        WHEN area_key = own_area_key THEN 0.5
        ELSE 0.1
    END AS closeness
FROM distances
