-- Grain: a fold and a restaurant, with its slots and the orders that they brought.
SELECT fold, restaurant_id, count(*) AS slots, sum(reward)::BIGINT AS orders
FROM replay_events
GROUP BY fold, restaurant_id
