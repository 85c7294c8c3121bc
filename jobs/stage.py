"""Writes each city's release. Nothing points at it until it has passed the gate."""

from firstbite.assemble.contents import personal_contents, public_contents
from firstbite.assemble.lists import build_lists
from firstbite.features.people import RowsByUser
from firstbite.night import Night
from firstbite.store.formats import Totals
from firstbite.store.parquet import to_parquet
from firstbite.store.releases import stage_release, write_model, write_profiles, write_schemas

TITLE = "Write the lists and the releases"
NEEDS_A_PASSING_CITY = True


def run(night: Night) -> None:
    engine, files = night.engine, night.files
    lists = build_lists(engine, list(night.drafts.values()), night.settings.popularity.list_depth)
    engine.build("market/profiles", "release/listed_users", "release/totals")
    users = engine.split("listed_users")
    totals = {row["city"]: Totals.model_validate(row) for row in engine.rows("SELECT * FROM totals")}
    profiles = engine.fetch("SELECT * FROM profiles ORDER BY user_id").combine_chunks()

    write_schemas(files)
    model = night.trained or write_model(files, night.model.contents(), None)
    stored_profiles, by_user = write_profiles(files, to_parquet(profiles)), RowsByUser(profiles)
    for (city, draft), own_lists in zip(night.drafts.items(), lists, strict=True):
        night.staged[city] = stage_release(
            files,
            city=night.cities[city],
            day=night.day,
            totals=totals[city],
            model=model,
            profiles=stored_profiles,
            public=public_contents(draft, own_lists),
            personal=personal_contents(draft, by_user, users[draft.vantage]),
        )
