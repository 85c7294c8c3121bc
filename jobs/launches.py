"""Records every city's launch date, also in a run that publishes only one city."""

from firstbite.night import Night
from firstbite.store.files import city_key
from firstbite.store.launches import Launch, write_launches

TITLE = "Record the launch dates"
NEEDS_A_PASSING_CITY = False


def run(night: Night) -> None:
    if night.has_store:
        # Of a city's rows, the one that was kept comes last, and wins.
        rows = night.engine.rows("SELECT * FROM checked_cities WHERE city IS NOT NULL ORDER BY fate = 'kept', line")
        launches = {city_key(row["city"]): Launch.model_validate(row) for row in rows}
        write_launches(night.files, (launches[key] for key in sorted(launches)))
