-- Grain: a city, with the first day that any of its snapshots rests on.
SELECT city, min(first_day) AS first_day FROM horizons GROUP BY city
