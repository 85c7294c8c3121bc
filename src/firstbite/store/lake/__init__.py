"""The pipeline's own tables: Delta tables under private/lake/, whose data files never change."""

FOLDER = "private/lake"
