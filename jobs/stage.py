"""Writes each city's release. Nothing points at it until it has passed the gate."""

from firstbite.aggregate.vantages import build_people
from firstbite.assemble.contents import personal_contents, public_contents
from firstbite.assemble.draft import Draft
from firstbite.assemble.lists import build_lists
from firstbite.assemble.user_lists import build_user_lists
from firstbite.features.people import PEOPLE_TABLES
from firstbite.gates.vegetarians import count_losses, with_lost_vegetarians
from firstbite.pipeline.context import RunContext
from firstbite.pipeline.job import job
from firstbite.pipeline.outputs import (
    CleanTables,
    ExplorationPlans,
    Posteriors,
    StagedReleases,
    Starters,
    Sums,
)
from firstbite.pipeline.training import load_model
from firstbite.scorers.model import CityModel
from firstbite.store.formats import StarterLists, Totals
from firstbite.store.parquet import to_parquet
from firstbite.store.releases import stage_release, write_model, write_profiles, write_schemas


@job("Write the lists and the releases", "city")
def stage(
    context: RunContext,
    clean: CleanTables,
    sums: Sums,
    starters: Starters,
    posteriors: Posteriors,
    plans: ExplorationPlans,
) -> StagedReleases:
    engine, files = context.engine, context.store
    ranker = load_model(context, posteriors.model)
    build_people(engine, "release/askers")
    people = {name: engine.split(name) for name in PEOPLE_TABLES}
    by_city = {
        city: Draft(
            vantage,
            posteriors.tables[city] | {name: rows[vantage] for name, rows in people.items()},
            CityModel(ranker, posteriors.market(clean, city, context.day)),
            plans.newcomers[city],
            starters.lists.get(city, StarterLists()),
        )
        for vantage, city in enumerate(sums.cities)
        if city in posteriors.tables
    }
    drafts, releases = list(by_city.values()), {}
    lists = [build_lists(draft, context.settings.popularity.list_depth) for draft in drafts]
    engine.build("market/profiles", "release/totals")
    totals = {row["city"]: Totals.model_validate(row) for row in engine.rows("SELECT * FROM totals")}
    profiles = engine.fetch("SELECT * FROM profiles ORDER BY user_id").combine_chunks()
    user_lists = build_user_lists(engine, drafts, profiles)

    write_schemas(files)
    model = posteriors.model or write_model(files, ranker.contents(), None)
    losses = count_losses(engine, files, clean.cities, profiles)
    meant = by_city if "release.vegetarians_lost" in context.options.overrides else ()
    doubted = {city: loss for city, loss in losses.items() if city not in meant}
    profiles = with_lost_vegetarians(engine, profiles, doubted)
    stored_profiles = write_profiles(files, to_parquet(profiles))
    for (city, draft), own_lists, own_user_lists in zip(by_city.items(), lists, user_lists, strict=True):
        releases[city] = stage_release(
            files,
            city=clean.cities[city],
            day=context.day,
            totals=totals[city],
            model=model,
            profiles=stored_profiles,
            public=public_contents(draft, own_lists),
            personal=personal_contents(draft, own_user_lists),
        )
    return StagedReleases(releases=releases, lost_vegetarians=losses)
