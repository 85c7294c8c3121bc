-- Grain: a city with impressions: its recent feeds, and how many of them are malformed.
-- A home screen is one feed, and each of its shelves counts its own positions.
WITH feeds AS (
    SELECT
        i.city, i.request_id, count(*) AS cards, count(DISTINCT i.position::TEXT || ' ' || i.shelf) AS positions,
        min(i.position) AS top, count(DISTINCT i.user_id) AS users
    FROM impressions AS i
    INNER JOIN log_ends AS e ON i.city = e.city AND i.day >= e.first_day
    GROUP BY i.city, i.request_id
)

SELECT
    city, count(*) AS feeds, sum(cards)::BIGINT AS cards, count(*) FILTER (WHERE users > 0) AS with_user,
    count(*) FILTER (WHERE positions < cards OR users > 1) AS mixed, count(*) FILTER (WHERE top > 1) AS headless
FROM feeds
GROUP BY city
