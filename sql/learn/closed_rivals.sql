-- Grain: a restaurant and a day of a window on which it was closed, and so was no rival to that day's orders.
SELECT v.snapshot, c.day, c.restaurant_id
FROM snapshots AS v
INNER JOIN windows AS w ON v.snapshot = w.snapshot
INNER JOIN closed_days AS c ON v.city = c.city AND c.day > v.last_day AND c.day <= w.last_day
