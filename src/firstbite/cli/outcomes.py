"""Says what came of a run."""

from firstbite import progress
from firstbite.store.runs import RunRecord

_RESULTS = {
    "live": "published {release_id}",
    "held": "stored {release_id}; the city is held on {live_release_id} until `firstbite resume`",
    "stored": "stored {release_id}; the later {live_release_id} stays live",
}


def print_outcomes(record: RunRecord) -> None:
    for city, outcome in record.cities.items():
        if outcome.blocking:
            kept = f"{outcome.live_release_id} stays live" if outcome.live_release_id else "it has no release yet"
            print(f"{city}: blocked; {kept}")
        else:
            print(f"{city}: {_RESULTS[outcome.result].format(**dict(outcome))}")
    print_failures(record)


def print_failures(record: RunRecord) -> None:
    for city, outcome in record.cities.items():
        for failure in outcome.failures:
            level = "Overridden" if failure.is_overridden else "Error"
            progress.say(f"{level}: {city}: {failure.message} [{failure.check}]")
