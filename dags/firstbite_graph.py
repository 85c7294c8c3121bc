"""Each scope's jobs, in order. `python -m firstbite.pipeline.graph` writes this file."""

INPUT_JOBS = {
    "ingest": "Read the input",
    "validate": "Validate the input",
}
RUN_JOBS = {
    "wait": "See whose input is ready",
}
MODELS_JOBS = {
    "train": "Train, if due",
    "portability": "Check portability",
    "promote": "Promote or keep",
}
CITY_JOBS = {
    "popularity": "Build popularity",
    "starters": "Read the starter lists",
    "posterior": "Fit the posterior",
    "explore": "Weigh the new restaurants",
    "stage": "Write the lists and the releases",
    "gate": "Gate the staged releases",
    "publish": "Publish",
    "archive": "Store the tables",
    "report": "Write the launch reports",
}
