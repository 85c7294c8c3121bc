"""Writes each city's release. Nothing points at it until it has passed the gate."""

from firstbite.assemble.contents import personal_contents, public_contents
from firstbite.assemble.lists import build_lists
from firstbite.assemble.user_lists import build_user_lists
from firstbite.gates.vegetarians import count_losses, with_lost_vegetarians
from firstbite.night import Night
from firstbite.store.formats import Totals
from firstbite.store.parquet import to_parquet
from firstbite.store.releases import stage_release, write_model, write_profiles, write_schemas

TITLE = "Write the lists and the releases"
NEEDS_A_PASSING_CITY = True


def run(night: Night) -> None:
    engine, files = night.engine, night.files
    drafts = list(night.drafts.values())
    lists = [build_lists(draft, night.settings.popularity.list_depth) for draft in drafts]
    engine.build("market/profiles", "release/totals")
    totals = {row["city"]: Totals.model_validate(row) for row in engine.rows("SELECT * FROM totals")}
    profiles = engine.fetch("SELECT * FROM profiles ORDER BY user_id").combine_chunks()
    user_lists = build_user_lists(engine, drafts, profiles)

    write_schemas(files)
    model = night.trained or write_model(files, night.model.contents(), None)
    night.lost_vegetarians = count_losses(engine, files, night.cities, profiles)
    meant = night.drafts if "release.vegetarians_lost" in night.asked.overrides else ()
    doubted = {city: loss for city, loss in night.lost_vegetarians.items() if city not in meant}
    profiles = with_lost_vegetarians(engine, profiles, doubted)
    stored_profiles = write_profiles(files, to_parquet(profiles))
    for (city, draft), own_lists, own_user_lists in zip(night.drafts.items(), lists, user_lists, strict=True):
        night.staged[city] = stage_release(
            files,
            city=night.cities[city],
            day=night.day,
            totals=totals[city],
            model=model,
            profiles=stored_profiles,
            public=public_contents(draft, own_lists),
            personal=personal_contents(draft, own_user_lists),
        )
    for draft in drafts:  # The gate loads each release, and needs the room.
        draft.tables.clear()
