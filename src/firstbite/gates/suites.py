"""Runs the suites in expectations/, and turns what fails into messages that name a city."""

import html
import json
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import pandas as pd
import pyarrow as pa

from firstbite.errors import FirstbiteError
from firstbite.store.files import Files
from firstbite.store.runs import Failure

PROFILE_SUITES = ("orders", "impressions", "restaurants", "users", "release")
TABLES = ("cities", "restaurants", "users", "orders", "impressions", "actions")
SCHEMA_EXPECTATION = "expect_table_schema_to_include"
_COUNTS = ("element_count", "missing_count", "unexpected_count", "unexpected_percent", "unexpected_percent_total")

Expectation = dict[str, Any]
CityFailure = tuple[Any, Failure]  # The first has at least the key "city".


def read_suite(name: str) -> list[Expectation]:
    """Returns the expectations of expectations/NAME.json. One with no `check` in its meta is named after its column."""
    suite = json.loads(files("firstbite.expectations").joinpath(f"{name}.json").read_text(encoding="utf-8"))
    for expectation in suite["expectations"]:
        subject = expectation["kwargs"].get("column", expectation["type"])
        expectation["meta"] = {"check": subject} | expectation.get("meta", {})
    return list(suite["expectations"])


def check_name(suite: str, meta: dict[str, Any]) -> str:
    """Returns the name that messages and --override use, such as `orders.stale`."""
    return f"{suite.removeprefix('tables/')}.{meta['check']}"


def overridable_checks() -> list[str]:
    suites = [*PROFILE_SUITES, *(f"tables/{table}" for table in TABLES)]
    metas = [(suite, expectation["meta"]) for suite in suites for expectation in read_suite(suite)]
    return list(dict.fromkeys(check_name(suite, meta) for suite, meta in metas if meta.get("overridable", True)))


class SuiteRunner:
    """Validates profiles and samples, and keeps the results for the Data Docs.

    Great Expectations is imported at the first validation, so a runner that is never used costs nothing.
    """

    def __init__(self) -> None:
        self._results: list[tuple[Any, Sequence[str]]] = []  # Each with the cities that it judged.

    def failures(self, name: str, profile: pd.DataFrame, *, documented: bool = True) -> list[CityFailure]:
        """Returns each failed check with its row of the profile, which is a city or a city's day.

        A profile that is `documented` goes into the Data Docs, and must have one row for each city.
        """
        if profile.empty:  # Row checks pass on an empty table, so there would be nothing to learn from them.
            return []
        expectations = read_suite(name)
        # A measure that does not apply, such as a drop with no earlier days, is null and passes.
        columns = [expectation["kwargs"]["column"] for expectation in expectations if "column" in expectation["kwargs"]]
        absent = {column: float("nan") for column in columns if column not in profile}
        profile = profile.assign(**absent).reset_index(drop=True)
        if documented:  # The Data Docs name a row by its index, which Great Expectations does not escape.
            profile = profile.set_axis([html.escape(city) for city in profile.city])
        suite_result = _validate(name, expectations, profile)
        if documented:
            self._results.append((suite_result, list(profile.city)))
        failures = []
        for result in _blocking(suite_result):
            meta = result.expectation_config.meta
            check, may_pass_later = check_name(name, meta), meta.get("may_pass_later", False)
            for index in result.result.get("unexpected_index_list") or profile.index:
                row = profile.loc[index]
                message = meta["message"].format(**row) if "message" in meta else _unmet(name, result)
                failures.append((row, Failure(check=check, message=message, may_pass_later=may_pass_later)))
        return failures

    def contract_failures(self, table: str, sample: pa.Table, cities: Sequence[str]) -> list[CityFailure]:
        """Returns each broken term of the table's contract, once for each of the `cities` that it blocks.

        A row blocks its own city. A row with no city, or a fault of the whole table, blocks them all.
        """
        name = f"tables/{table}"
        # Row checks pass on no rows, and the profiles judge whether there should have been some.
        expectations = [
            expectation for expectation in read_suite(name) if len(sample) or _is_about_table(expectation["type"])
        ]
        rows = sample.to_pandas(types_mapper=pd.ArrowDtype)
        suite_result = _validate(name, expectations, rows)
        failures = []
        for result in _blocking(suite_result):
            indexes = result.result.get("unexpected_index_list")
            row_cities = set(sample["city"].take(indexes).to_pylist()) if indexes else {None}
            check = check_name(name, result.expectation_config.meta)
            failure = Failure(check=check, message=_unmet(name, result))
            failures += [({"city": city}, failure) for city in cities if {city, None} & row_cities]
        for result in suite_result.results:  # The sample holds users' values, so only counts are kept.
            if not _is_about_table(result.expectation_config.type):
                result.result = {key: result.result[key] for key in _COUNTS if key in result.result}
        self._results.append((suite_result, cities))
        return failures

    def write_data_docs(self, store: Files, folder: str) -> None:
        """Adds a page for each documented validation to the Data Docs in that folder, and writes their index again."""
        if self._results:
            from firstbite.gates.data_docs import write_site

            write_site(store, folder, self._results)
            self._results = []


def _validate(name: str, expectations: Sequence[Expectation], frame: pd.DataFrame) -> Any:
    """Returns the suite's result. Raises if a check could not run, which is neither a pass nor the data's fault."""
    from firstbite.gates.validation import validate

    suite_result = validate(name, expectations, frame)
    if len(suite_result.results) != len(expectations):
        raise FirstbiteError(f"Some checks of expectations/{name}.json could not run: they gave no result.")
    for result in suite_result.results:
        if not result.success and not result.result:  # The error's own text may quote a user's value.
            raise FirstbiteError(
                f"The check {check_name(name, result.expectation_config.meta)} could not run. "
                f"See that its column exists, and its arguments in expectations/{name}.json suit the column's type."
            )
    return suite_result


def _blocking(suite_result: Any) -> list[Any]:
    """Returns the failed results that block a city. A milder severity is only for the Data Docs."""
    failed = (result for result in suite_result.results if not result.success)
    return [result for result in failed if result.expectation_config.severity == "critical"]


def _is_about_table(expectation_type: str) -> bool:
    return expectation_type.startswith("expect_table_")


def _unmet(suite: str, result: Any) -> str:
    """Words a failure from its expectation alone, and so quotes no row."""
    config = result.expectation_config
    term = config.description or f"{config.type} on {config.meta['check']}."
    observed = f" Found: {result.result['observed_value']}." if _is_about_table(config.type) else ""
    return (
        f"The {suite.removeprefix('tables/')} table breaks this expectation: {term}{observed} "
        f"Correct the rows, or change expectations/{suite}.json. If neither it nor the stored tables were edited, "
        "this is a fault in firstbite; please report it."
    )
