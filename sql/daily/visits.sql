-- Grain: a request with a card on screen, a shelf, a day and a user. A visit that runs past midnight has a row for each day.
SELECT
    i.city, i.day, i.request_id, i.user_id, i.shelf, min(i.area) AS area,
    min(i.shown_at) AS shown_at, hour(min(i.local_at)) AS hour,
    (max(i.local_at) + $attribution_minutes * INTERVAL 1 MINUTE)::DATE > $day AS is_pending,
    count(*) AS cards,
    count(i.source) AS sourced_cards,
    count(*) FILTER (WHERE i.day < r.established_day) AS new_cards,
    -- The exploration share is a share of the first ten places, and the random slice takes one of its slots.
    count(*) FILTER (WHERE i.position <= 10 AND i.source IS NOT NULL) AS top_cards,
    count(*) FILTER (WHERE i.position <= 10 AND i.source IN ('explore', 'random')) AS explore_cards,
    count(*) FILTER (WHERE i.position <= 10 AND i.source = 'starter') AS starter_cards
FROM cards AS i
INNER JOIN restaurant_clocks AS r ON i.restaurant_id = r.restaurant_id
WHERE i.day BETWEEN $from_day AND $to_day
GROUP BY i.city, i.day, i.request_id, i.user_id, i.shelf
