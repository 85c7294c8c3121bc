"""Runs the suites in expectations/ with Great Expectations, and builds its Data Docs."""

import html
import json
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from firstbite.errors import FirstbiteError
from firstbite.store.runs import Failure

SUITES = ("orders", "impressions", "restaurants", "users", "release")
_UNUSED_BACKENDS = ("boto3", "botocore", "pyspark", "sqlalchemy")
_LOGO = "static/images/logo-long.png"
_REMOTE_LOGO = re.compile(rb"https://great-expectations-web-assets[^\"')]*")


@cache
def _great_expectations() -> Any:
    """It imports each backend that is installed, though only pandas is used here, and Spark's prints a warning."""
    hidden: dict[str, Any] = {name: None for name in _UNUSED_BACKENDS if name not in sys.modules}
    sys.modules.update(hidden)
    try:
        import great_expectations
    finally:
        for name in hidden:
            del sys.modules[name]
    return great_expectations


def _read_suite(name: str) -> list[dict[str, Any]]:
    suite = json.loads(files("firstbite.expectations").joinpath(f"{name}.json").read_text(encoding="utf-8"))
    return list(suite["expectations"])


def overridable_checks() -> list[str]:
    checks = [(name, one["meta"]) for name in SUITES for one in _read_suite(name)]
    return list(dict.fromkeys(f"{name}.{meta['check']}" for name, meta in checks if meta.get("overridable", True)))


class Judge:
    """Every expectation looks at one column of a profile, so each failure names a row: a city, or a city's day."""

    def __init__(self, docs_folder: Path) -> None:
        self._docs_folder, self._gx = docs_folder, _great_expectations()
        settings = self._gx.data_context.types.base
        site = {
            "class_name": "SiteBuilder",
            "show_how_to_buttons": False,
            "store_backend": {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(docs_folder)},
            "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
        }
        config = settings.DataContextConfig(
            store_backend_defaults=settings.InMemoryStoreBackendDefaults(),
            analytics_enabled=False,
            progress_bars=settings.ProgressBarsConfig(globally=False),
            data_docs_sites={"gates": site},
        )
        self._context = self._gx.get_context(project_config=config, mode="ephemeral")
        self._source = self._context.data_sources.add_pandas("profiles")
        self._validations: dict[str, Any] = {}

    def failures(self, name: str, profile: pd.DataFrame, *, documented: bool = True) -> list[tuple[Any, Failure]]:
        """Each failed check, with its row of the profile."""
        if profile.empty:  # Row checks pass on an empty table, so there would be nothing to learn from them.
            return []
        # Validations work through one global context, which a later Judge may have taken.
        self._gx.data_context.data_context.context_factory.project_manager.set_project(self._context)
        validation = self._validation(name)
        # A measure that does not apply, such as a drop with no earlier days, is null and passes.
        absent = [one.column for one in validation.suite.expectations if one.column not in profile]
        profile = profile.assign(**dict.fromkeys(absent, float("nan"))).reset_index(drop=True)
        if documented:  # One row a city, which the Data Docs then name. They do not escape what they show.
            shown = profile.map(lambda value: html.escape(value) if isinstance(value, str) else value)
            options = {"result_format": "COMPLETE", "unexpected_index_column_names": ["city"]}
            outcome = validation.run(batch_parameters={"dataframe": shown}, result_format=options)
        else:
            batch = validation.batch_definition.get_batch({"dataframe": profile})
            outcome = batch.validate(validation.suite, result_format="COMPLETE")
        if len(outcome.results) != len(validation.suite.expectations):
            raise FirstbiteError(f"Some checks of {name} could not run: they gave no result.")

        found = []
        # With `mostly`, an expectation that passes still lists rows.
        for result in (result for result in outcome.results if not result.success):
            meta = result.expectation_config.meta
            # An internal error looks like a failed expectation, except that it names no rows.
            if not (places := result.result.get("unexpected_index_list")):
                raise FirstbiteError(f"The check {name}.{meta['check']} could not run: {result.exception_info}")
            if result.expectation_config.severity != "critical":  # A warning is only for the Data Docs.
                continue
            for place in places:
                row = profile[shown.city == place["city"]].iloc[0] if documented else profile.iloc[place]
                failure = Failure(
                    check=f"{name}.{meta['check']}",
                    message=meta["message"].format(**row),
                    may_pass_later=meta.get("may_pass_later", False),
                )
                found.append((row, failure))
        return found

    def data_docs(self) -> Iterator[tuple[str, bytes]]:
        """The site's files, by their path within it, without the 4 MB of pictures and fonts that no page uses."""
        self._context.build_data_docs()
        for page in sorted(self._docs_folder.rglob("*.html")):
            path = page.relative_to(self._docs_folder).as_posix()
            # The remote logo's address is made to tell its server when each page is opened.
            yield path, _REMOTE_LOGO.sub(("../" * path.count("/") + _LOGO).encode(), page.read_bytes())
        for path in (_LOGO, "static/images/favicon.ico"):
            yield path, (self._docs_folder / path).read_bytes()

    def _validation(self, name: str) -> Any:
        if name not in self._validations:
            suite = self._context.suites.add(self._gx.ExpectationSuite(name=name, expectations=_read_suite(name)))
            batch = self._source.add_dataframe_asset(name).add_batch_definition_whole_dataframe(name)
            definition = self._gx.ValidationDefinition(name=name, data=batch, suite=suite)
            self._validations[name] = self._context.validation_definitions.add(definition)
        return self._validations[name]
