"""What a city's own logs say about each restaurant. It is fitted every night, and for every snapshot of training."""
