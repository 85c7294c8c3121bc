-- Grain: a row of `restaurants`, for its contract to judge. Every night fetches the catalogue, so the sample is all of it.
SELECT * FROM restaurants
