"""Writes each city's release. Nothing points at it until it has passed the gate."""

from firstbite.aggregate.snapshots import build_people
from firstbite.assemble.contents import public_contents
from firstbite.assemble.draft import Draft
from firstbite.assemble.lists import build_lists
from firstbite.assemble.personal import write_personal_tables
from firstbite.gates.vegetarians import count_losses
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
from firstbite.store.formats import StarterLists, Totals, UserBuckets
from firstbite.store.releases import stage_release, write_model, write_schemas
from firstbite.store.user_buckets import PERSONAL_TABLES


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
    by_city = {
        city: Draft(
            snapshot,
            posteriors.tables[city],
            CityModel(ranker, posteriors.market(clean, city, context.day)),
            plans.newcomers[city],
            starters.lists.get(city, StarterLists()),
        )
        for snapshot, city in enumerate(sums.cities)
        if city in posteriors.tables
    }
    engine.build("market/profiles", "release/totals")
    totals = {row["city"]: Totals.model_validate(row) for row in engine.rows("SELECT * FROM totals")}
    meant = by_city if "release.vegetarians_lost" in context.options.overrides else ()
    losses = count_losses(engine, files, clean.cities, meant)

    write_schemas(files)
    model = posteriors.model or write_model(files, ranker.contents(), None)
    personal = _write_personal(context, list(by_city.values()))
    releases = {
        city: stage_release(
            files,
            city=clean.cities[city],
            day=context.day,
            totals=totals[city],
            model=model,
            public=public_contents(draft, build_lists(draft, context.settings.popularity.list_depth)),
            buckets=buckets,
        )
        for (city, draft), buckets in zip(by_city.items(), personal, strict=True)
    }
    return StagedReleases(releases=releases, lost_vegetarians=losses)


def _write_personal(context: RunContext, drafts: list[Draft]) -> list[UserBuckets]:
    if not context.keeps_tables:  # Nobody is served from a dry run, and no gate reads these tables.
        return [UserBuckets(tables={table: [None] for table in PERSONAL_TABLES})] * len(drafts)
    build_people(context.engine, "release/askers")
    context.engine.build("release/release_profiles")
    return write_personal_tables(context.engine, context.store, drafts)
