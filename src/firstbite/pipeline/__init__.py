"""The job graph, and the ways to walk it: a night, one step of it, a backfill and a dry run."""
