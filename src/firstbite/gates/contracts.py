"""Judges each clean table against its contract in expectations/tables/."""

from collections.abc import Iterable

import pyarrow as pa

from firstbite.engines import Engine
from firstbite.gates.queries import fetch_query
from firstbite.gates.schemas import schema_differences
from firstbite.gates.suites import SCHEMA_EXPECTATION, TABLES, CityFailure, SuiteRunner, read_suite


def check_tables(
    engine: Engine, runner: SuiteRunner, cities: Iterable[str], tables: Iterable[str] = TABLES
) -> list[CityFailure]:
    """Returns the contracts' failures for these cities. Of the logs it reads only the engine's `$day`."""
    names = list(cities)
    return [failure for table in tables for failure in runner.contract_failures(table, _sample(engine, table), names)]


def _sample(engine: Engine, table: str) -> pa.Table:
    """Returns the rows to judge, or none where the schema is wrong: the sample's query relies on it."""
    schema = engine.schema(table)
    types = dict(zip(schema.names, schema.types, strict=True))
    for expectation in read_suite(f"tables/{table}"):
        if expectation["type"] == SCHEMA_EXPECTATION and schema_differences(expectation["kwargs"]["columns"], types):
            return schema.empty_table()
    return fetch_query(engine, f"sampled_{table}")
