"""Judges each staged release from its stored bytes, and by what recent customers would get from it."""

from dataclasses import asdict
from datetime import timedelta

import pandas as pd

from firstbite.client.release import Release, ReleaseLoader
from firstbite.errors import StoreError, passing_over_damage
from firstbite.gates.drift import profile_drift
from firstbite.gates.queries import fetch_query, fetch_table
from firstbite.gates.replay import replay_requests
from firstbite.gates.staged import profile_lists
from firstbite.gates.users import profile_coverage
from firstbite.pipeline.context import RunContext
from firstbite.pipeline.job import job
from firstbite.pipeline.outputs import CleanTables, GatedReleases, StagedReleases
from firstbite.pipeline.training import load_impressions
from firstbite.store.city_log import CityLog, fallbacks


@job("Gate the staged releases", "city")
def gate(context: RunContext, clean: CleanTables, candidates: StagedReleases) -> GatedReleases:
    engine, files = context.engine, context.store
    # The query of recent requests reads the impressions of no other city.
    needs_views = any(row["orders"] < 20 for row in fetch_table(engine, "totals").to_pylist())
    load_impressions(context, clean, context.day if needs_views else context.day + timedelta(1))
    engine.build("gates/recent_requests")
    requests = engine.split("recent_requests", "city")
    coverage = {row["city"]: row for row in fetch_query(engine, "coverage").to_pylist()}

    loader, profiles = ReleaseLoader(files), {}
    for city, stored in candidates.releases.items():
        try:
            staged = loader.load(stored)
            profile = profiles[city] = {"unreadable_files": 0, **profile_lists(files, staged)}
        except StoreError as error:
            profiles[city] = {"unreadable_files": 1, "load_error": str(error)}
            continue
        if live := _to_be_replaced(context, city):
            profile |= profile_drift(staged, live)
            if loss := candidates.lost_vegetarians.get(city):
                profile |= asdict(loss) | {"lost_vegetarians_score": loss.score}
        profile |= replay_requests(requests[city].to_pylist(), staged, live)
        profile |= profile_coverage(staged.manifest.totals, live.manifest.totals if live else None, coverage.get(city))
    rows = [{"city": city, **profile} for city, profile in profiles.items()]
    context.fail(context.suites.failures("release", pd.DataFrame(rows)))
    return GatedReleases()


def _to_be_replaced(context: RunContext, city: str) -> Release | None:
    # A damaged live release must not stand in the way of its own repair. The one that clients fall back on stands in.
    with passing_over_damage():
        entry = CityLog(context.store, city).newest()
        for release in (entry.live, *fallbacks(entry)) if entry and entry.live.date <= context.day else ():
            with passing_over_damage():
                return ReleaseLoader(context.store, personal=False).load(release)
    return None
