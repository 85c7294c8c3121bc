"""Refuses ids that would join if their letter case or their leading zeros had been kept."""

from firstbite import progress
from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.errors import RejectedError
from firstbite.ingest.tables import USERS

_FEW = 0.05  # Of a file's ids. A tenth of random numbers start with a zero.


def respelt_ids(engine: Engine, settings: Settings) -> list[RejectedError]:
    """Which spelling the requests use cannot be known here, so neither is chosen."""
    faults = []
    for column in "user_id", "restaurant_id":
        if settings.input.spelling(column) is not None:
            continue
        engine.build(f"clean/written_{column}s", as_view=True)
        engine.view("written_ids", f"SELECT * FROM written_{column}s")
        engine.build("clean/similar_ids")
        if not engine.rows("SELECT id FROM similar_ids ORDER BY id LIMIT 1"):
            continue
        if column == "user_id" and _list_both_cases(engine):
            engine.view("written_ids", "SELECT w.* FROM written_user_ids AS w ANTI JOIN respelt_uuids ON id = other_id")
            engine.build("clean/similar_ids")
        engine.build("clean/respelt_ids")
        query = f"SELECT * FROM respelt_ids WHERE share >= {_FEW} OR hides_a_diet ORDER BY file LIMIT 1"
        faults += [
            RejectedError(
                f"{row['file']}, row {row['line']}: {column} differs from one in {row['other_file']} only in letter "
                f"case or leading zeros, so they do not join. The file has {row['ids']:,} such id(s). Export ids as "
                f'text, spelt one way. Or set {column}s = "lower-case", "upper-case" or "no-leading-zeros" under '
                '[input] in firstbite.toml, as your requests spell them; "exact" says that they are different ids.'
            )
            for row in engine.rows(query)
        ]
    return faults


def _list_both_cases(engine: Engine) -> bool:
    """A UUID is the same in either case, so each user is listed under both, and keeps their diet under either."""
    engine.build("clean/respelt_uuids")
    if not engine.rows("SELECT listed_id FROM respelt_uuids LIMIT 1"):
        return False
    facts = ", ".join(column.name for column in USERS.columns if column.name not in ("user_id", "updated_at"))
    listed = "FROM checked_users WHERE row_status = 'kept'"
    respelt = "FROM checked_users INNER JOIN respelt_uuids ON user_id = listed_id WHERE row_status = 'kept'"
    engine.view("users", f"SELECT user_id, {facts} {listed} UNION ALL SELECT other_id, {facts} {respelt}")
    progress.say(
        "Warning: the users table and the logs spell user_id in different letter case. Each user is listed under both "
        'spellings. Set user_ids = "lower-case" or "upper-case" under [input] in '
        "firstbite.toml, as your requests spell them."
    )
    return True
