-- Grain: one of the feed's first thirty positions, with its views in all cities in the last four weeks.
SELECT position, sum(views::DECIMAL(18, 8))::DOUBLE AS views
FROM views
WHERE shelf = 'feed' AND position BETWEEN 1 AND 30 AND day > $day - 28
GROUP BY position
