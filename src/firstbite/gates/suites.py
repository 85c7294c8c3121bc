"""Runs the suites in expectations/ with Great Expectations, and builds its Data Docs."""

import json
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from firstbite.errors import FirstbiteError
from firstbite.store.runs import Failure

SUITES = ("orders", "impressions", "restaurants", "release")


def _read_suite(name: str) -> list[dict[str, Any]]:
    suite = json.loads(files("firstbite.expectations").joinpath(f"{name}.json").read_text(encoding="utf-8"))
    return list(suite["expectations"])


def overridable_checks() -> list[str]:
    checks = [(name, one["meta"]) for name in SUITES for one in _read_suite(name)]
    return [f"{name}.{meta['check']}" for name, meta in checks if meta.get("overridable", True)]


class Judge:
    """Every expectation looks at one column of a profile, so each failure names a row: a city, or a city's day."""

    def __init__(self, docs_folder: Path) -> None:
        self._docs_folder = docs_folder
        site = {
            "class_name": "SiteBuilder",
            "show_how_to_buttons": False,
            "store_backend": {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(docs_folder)},
            "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
        }
        config = DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(),
            analytics_enabled=False,
            progress_bars=ProgressBarsConfig(globally=False),
            data_docs_sites={"gates": site},
        )
        self._context = gx.get_context(project_config=config, mode="ephemeral")
        self._source = self._context.data_sources.add_pandas("profiles")
        self._validations: dict[str, Any] = {}

    def failures(self, name: str, profile: pd.DataFrame, *, documented: bool = True) -> list[tuple[Any, Failure]]:
        """Each failed check, with its row of the profile."""
        if profile.empty:  # Row checks pass on an empty table, so there would be nothing to learn from them.
            return []
        validation = self._validation(name)
        # A measure that does not apply, such as a drop with no earlier days, is null and passes.
        absent = [one.column for one in validation.suite.expectations if one.column not in profile]
        profile = profile.assign(**dict.fromkeys(absent, float("nan"))).reset_index(drop=True)
        if documented:  # One row a city, which the Data Docs then name.
            options = {"result_format": "COMPLETE", "unexpected_index_column_names": ["city"]}
            outcome = validation.run(batch_parameters={"dataframe": profile}, result_format=options)
        else:
            batch = validation.batch_definition.get_batch({"dataframe": profile})
            outcome = batch.validate(validation.suite, result_format="COMPLETE")

        found = []
        for result in outcome.results:
            meta = result.expectation_config.meta
            # An internal error looks like a failed expectation, except that it names no rows.
            rows = result.result.get("unexpected_index_list")
            if not result.success and not rows:
                raise FirstbiteError(f"The check {name}.{meta['check']} could not run: {result.exception_info}")
            for place in rows or []:
                row = profile[profile.city == place["city"]].iloc[0] if documented else profile.iloc[place]
                failure = Failure(
                    check=f"{name}.{meta['check']}",
                    message=meta["message"].format(**row),
                    may_pass_later=meta.get("may_pass_later", False),
                )
                found.append((row, failure))
        return found

    def data_docs(self) -> Iterator[tuple[str, bytes]]:
        """The site's files, by their path within it."""
        self._context.build_data_docs()
        for path in sorted(self._docs_folder.rglob("*")):
            if path.is_file():
                yield path.relative_to(self._docs_folder).as_posix(), path.read_bytes()

    def _validation(self, name: str) -> Any:
        if name not in self._validations:
            suite = self._context.suites.add(gx.ExpectationSuite(name=name, expectations=_read_suite(name)))
            batch = self._source.add_dataframe_asset(name).add_batch_definition_whole_dataframe(name)
            definition = gx.ValidationDefinition(name=name, data=batch, suite=suite)
            self._validations[name] = self._context.validation_definitions.add(definition)
        return self._validations[name]
