-- Grain: a city and a declared experiment: the users' recent cards on its days, against the arm that each hash gives.
-- The hash is that of explore/arms.py, in hex digits.
SELECT
    i.city, a.experiment, count(*) AS cards,
    count(*) FILTER (WHERE i.experiment = a.experiment AND i.arm IS NOT NULL) AS labelled,
    count(*) FILTER (WHERE i.experiment = a.experiment AND i.arm <> a.arm) AS misplaced
FROM impressions AS i
INNER JOIN log_ends AS e ON i.city = e.city AND i.day >= e.first_day
INNER JOIN arms AS a ON i.city = a.city AND i.day BETWEEN a.first_day AND a.last_day
WHERE
    i.user_id IS NOT NULL
    AND substring(sha256(a.experiment || ':' || i.user_id), 1, 8) BETWEEN a.first_hash AND a.last_hash
GROUP BY i.city, a.experiment
