"""The clean tables' contracts: the samples that sql/gates/ takes, and what Great Expectations makes of them."""

from datetime import datetime, timedelta

import pyarrow as pa
import pytest

from firstbite.gates import suites
from firstbite.gates.contracts import check_tables
from firstbite.gates.suites import TABLES, SuiteRunner, read_suite
from firstbite.store.folder import Folder
from sql_rows import DAY, ago, contract_schema, engine_with, run, table

CITIES = ["Cuttack", "Puri"]
SECRET = "secret"


def sound_rows(name, count=400):
    """Rows that keep the contract, in each city by turns. No value of a row in the middle is an extreme."""

    def row(n):
        moment, city, share = datetime(2027, 3, 20) + timedelta(seconds=n), CITIES[n % 2], (n + 1) / (count + 1)
        ids = dict.fromkeys(("user_id", "order_id", "request_id", "restaurant_id"), f"{SECRET}-{n:05d}")
        times = dict.fromkeys(["ordered_at", "shown_at", "acted_at", "listed_at"], moment)
        numbers = dict.fromkeys(
            ["lat", "lon", "price", "delivery_km", "rating", "propensity", "weight", "seconds"], share
        )
        words = {"meal": "lunch", "status": "delivered", "outcome": "missed", "kind": "open", "diet": "veg"}
        calendar = {"timezone": "Asia/Kolkata", "launch_date": DAY, "expected_daily_visits": 0}
        values = {"city": city, "day": DAY, "position": n + 1, "birth_year": 1950 + int(50 * share)}
        values |= ids | times | numbers | words | calendar
        return {column: value for column, value in values.items() if column in columns}

    columns = contract_schema(name).names
    return [row(n) for n in range(2 if name == "cities" else count)]


def puri_row(rows):
    return rows[len(rows) // 2 | 1]


def blocked(name, rows, runner=None):
    with engine_with(**{name: rows}) as engine:
        return [
            (row["city"], failure) for row, failure in check_tables(engine, runner or SuiteRunner(), CITIES, [name])
        ]


def breaches():
    """Yields each way to break each expectation about rows, as a change to one row."""
    for name in TABLES:
        for expectation in read_suite(f"tables/{name}")[1:]:
            arguments, kind = expectation["kwargs"], expectation["type"].partition("_to_")[2]
            if kind == "be_between":
                values = [arguments["min_value"] - (not arguments.get("strict_min"))]
                values += [arguments["max_value"] + 1] if "max_value" in arguments else []
            else:
                values = {"not_be_null": [None], "be_in_set": [SECRET], "be_unique": ["a copy"]}[kind]
            for value in values:
                yield pytest.param(name, expectation, value, id=f"{name}.{expectation['meta']['check']}={value}")


@pytest.mark.parametrize("name", TABLES)
def test_sound_rows_pass_and_so_do_none(name):
    assert blocked(name, sound_rows(name)) == blocked(name, []) == []


@pytest.mark.parametrize(("name", "expectation", "value"), list(breaches()))
def test_one_row_in_400_fails_each_expectation_and_blocks_only_its_city(name, expectation, value, monkeypatch):
    monkeypatch.setattr(suites, "read_suite", lambda _: [expectation])
    rows, column = sound_rows(name), expectation["kwargs"].get("column")
    if value == "a copy":
        rows.append(puri_row(rows))
    else:
        puri_row(rows)[column] = value
    failures = blocked(name, rows)
    assert [city for city, _ in failures] == (CITIES if (column, value) == ("city", None) else ["Puri"])
    assert failures[0][1].check == f"{name}.{expectation['meta']['check']}"
    assert expectation["description"] in failures[0][1].message


@pytest.mark.parametrize("name", TABLES)
def test_a_missing_or_retyped_column_blocks_every_city_even_with_no_rows(name):
    rows = table(contract_schema(name), sound_rows(name))
    first = rows.column_names[0]
    retyped = rows[:0].set_column(0, first, pa.array([], pa.int64()))
    for broken, words in (rows.drop_columns("city"), "city is missing"), (retyped, f"{first} is integer, not text"):
        failures = blocked(name, broken)
        assert [(city, failure.check) for city, failure in failures] == [(city, f"{name}.schema") for city in CITIES]
        assert words in failures[0][1].message
    assert f"{name}.schema" not in suites.overridable_checks()


def test_an_added_column_passes():
    rows = table(contract_schema("users"), sound_rows("users"))
    assert blocked("users", rows.append_column("tier", rows["diet"])) == []


@pytest.mark.parametrize("name", ["orders", "impressions", "actions"])
def test_a_log_is_judged_on_the_runs_day_alone(name):
    rows = sound_rows(name)
    assert blocked(name, rows + [{"day": ago(1)}, {"day": ago(-1)}] * 2) == []


def test_a_user_in_two_cities_blocks_both():
    rows = sound_rows("users")
    rows.append(puri_row(rows) | {"city": "Cuttack"})
    assert [(city, failure.check) for city, failure in blocked("users", rows)] == [(c, "users.key") for c in CITIES]


@pytest.mark.parametrize("name", ["users", "orders", "impressions", "actions"])
def test_a_sample_does_not_grow_with_its_table(name):
    few, many = (run(f"gates/sampled_{name}", select="count(*)", **{name: sound_rows(name, n)}) for n in (400, 4000))
    assert few == many <= [(12,)]


def test_no_value_of_a_row_reaches_a_message_or_the_data_docs(tmp_path, monkeypatch):
    added = [
        {"type": "expect_column_max_to_be_between", "kwargs": {"column": "lon", "max_value": 0}},
        {"type": "expect_column_distinct_values_to_be_in_set", "kwargs": {"column": "user_id", "value_set": ["a"]}},
    ]
    added = [expectation | {"meta": {"check": "added"}} for expectation in added]
    monkeypatch.setattr(suites, "read_suite", lambda name: read_suite(name) + added)
    rows, runner = sound_rows("orders"), SuiteRunner()
    puri_row(rows).update(status=SECRET, lat=91.2345, lon=85.6789)
    failures = blocked("orders", [*rows, puri_row(rows)], runner)
    assert {failure.check for _, failure in failures} == {"orders.key", "orders.status", "orders.lat", "orders.added"}
    runner.write_data_docs(Folder(tmp_path), "docs")
    text = str(failures) + "".join(page.read_text() for page in tmp_path.rglob("*.html"))
    assert "2 unexpected values found" in text
    assert not any(value in text for value in (SECRET, "91.23", "85.67"))
