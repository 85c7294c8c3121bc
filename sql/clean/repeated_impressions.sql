-- Grain: an input row of impressions that repeats an earlier one: a card that scrolls back into view counts once.
-- Sorting the whole log would take most of a night's time. So only the rows that the normaliser saw twice in one chunk are
-- ranked, with those of the requests that span chunks.
WITH split_requests AS (
    SELECT request_id FROM raw_impressions WHERE is_first_of_request GROUP BY request_id HAVING count(*) > 1
)

SELECT i.file, i.line
FROM raw_impressions AS i
LEFT JOIN split_requests AS s ON i.request_id = s.request_id
LEFT JOIN restaurant_clocks AS r ON i.restaurant_id = r.restaurant_id
WHERE i.problem IS NULL AND (i.is_card_repeated OR s.request_id IS NOT NULL)
QUALIFY row_number() OVER (
    PARTITION BY i.request_id, i.restaurant_id
    ORDER BY
        CASE WHEN i.shown_at_is_utc THEN i.shown_at ELSE to_utc_timestamp(i.shown_at, coalesce(r.timezone, 'UTC')) END,
        i.position, i.user_id NULLS LAST, i.area NULLS LAST, i.lat NULLS LAST, i.lon NULLS LAST, i.source NULLS LAST,
        i.propensity NULLS LAST, i.candidates NULLS LAST, i.release_id NULLS LAST, i.experiment NULLS LAST,
        i.arm NULLS LAST, i.file, i.line
) > 1
