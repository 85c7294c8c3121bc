-- Grain: a city, recent day, arm and one of the first ten positions, among the cards whose source is one of ours.
-- Only the feed shelf has slots.
SELECT
    i.city, i.day, i.experiment, i.arm, i.position, count(*) AS cards, count(i.release_id) AS with_release,
    count(*) FILTER (WHERE i.source IN ('explore', 'random')) AS slots,
    count(*) FILTER (WHERE i.source = 'random') AS random_slots,
    count(*) FILTER (WHERE i.source = 'explore' AND coalesce(i.propensity, 0) = 0) AS without_propensity
FROM impressions AS i
INNER JOIN log_ends AS e ON i.city = e.city AND i.day >= e.first_day
WHERE i.shelf = 'feed' AND i.position <= 10 AND i.source IN ('personal', 'popular', 'starter', 'explore', 'random')
GROUP BY i.city, i.day, i.experiment, i.arm, i.position
