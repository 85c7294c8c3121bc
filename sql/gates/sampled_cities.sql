-- Grain: a row of `cities`, for its contract to judge. The calendar is small, so the sample is all of it.
SELECT * FROM cities
