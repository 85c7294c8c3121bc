-- Grain: a city and a day with feed visits.
SELECT
    city, day,
    count(*) FILTER (WHERE NOT is_pending) AS visits,
    count(*) FILTER (WHERE NOT is_pending AND orders > 0) AS converted,
    sum(top_cards)::BIGINT AS top_cards,
    sum(explore_cards)::BIGINT AS explore_cards,
    sum(starter_cards)::BIGINT AS starter_cards
FROM metric_visits
GROUP BY city, day
