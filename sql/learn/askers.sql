-- Grain: a sampled choice, as a user of its own whom the release of the night before knows. Personal data.
SELECT snapshot, asker, user_id, day - 1 AS last_day FROM choices WHERE user_id IS NOT NULL
