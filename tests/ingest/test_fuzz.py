"""Whatever the parsers are given, the answer is a result or one of our own refusals, and never a crash."""

import csv
import gzip
import io
import json
import zipfile
from contextlib import suppress
from datetime import date, datetime
from itertools import pairwise
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from firstbite.aggregate.catalogues import clean_cities, clean_restaurants
from firstbite.config import Input, Settings, TableMapping
from firstbite.engines.duck import DuckEngine
from firstbite.errors import FirstbiteError
from firstbite.features.catalogue import Catalogue
from firstbite.ingest import numbers, times
from firstbite.ingest.file_splits import FileSplit
from firstbite.ingest.hours import WEEK, UnreadableHoursError, parse_hours
from firstbite.ingest.lake_tables import DataFile
from firstbite.ingest.load import load_input
from firstbite.ingest.tables import CITIES, ORDERS, RESTAURANTS, STARTER_LISTS, TABLES
from firstbite.ingest.templates import write_draft
from firstbite.ingest.typed import TypedSplit
from firstbite.ingest.values import Erasures, raw_schema
from firstbite.launch.starter_sheet import read_sheet, rows_of
from firstbite.store.folder import Folder
from shop import DAY, Shop

pytestmark = pytest.mark.system


def examples(count):
    return settings(max_examples=count, suppress_health_check=list(HealthCheck))


def mixed(parts):
    return st.lists(st.sampled_from(parts.split("|")), max_size=10).map("".join) | st.text(max_size=12)


HOURS = mixed("9|11:30|630|24|00|٣|am|pm|noon|midnight| to |-|,| |(|)|Mon|su|daily|closed|:00|h|.|x7")
TIMES = mixed("2027|9999|0001|03|13|31|99|-|/|.|,| |T|:|19:05|:60|pm|Z|+|+05:30|UTC|Mar|4th|46450|1804944900|000")
NUMBERS = mixed("0|1|200|9007199254740993|.|,| |-|+|e|E+|999|₹|Rs.|/-|km|%|inf|nan|٣|'|_")
WORDS = st.sampled_from(["", "Puri", "Puri-0", "North", "lunch", "veg", "open", "Odia", "[a,", "NULL", "Asia/Kolkata"])
TEXTS = WORDS | HOURS | TIMES | NUMBERS
VALUES = TEXTS | st.none() | st.booleans() | st.integers() | st.floats()
TYPED = [
    (pa.string(), TEXTS),
    (pa.large_string(), TEXTS),
    (pa.dictionary(pa.int8(), pa.string()), TEXTS),
    (pa.binary(), st.binary(max_size=4)),
    (pa.bool_(), st.booleans()),
    (pa.null(), st.none()),
    (pa.uint64(), st.integers(0, 2**64 - 1)),
    (pa.float32(), st.floats(width=32)),
    (pa.float64(), st.floats()),
    (pa.decimal128(9, 3), st.decimals(-999, 999, places=3)),
    (pa.date32(), st.dates()),
    (pa.time64("us"), st.times()),
    (pa.timestamp("ms"), st.integers(-(2**62), 2**62)),
    (pa.timestamp("ns", "Asia/Kolkata"), st.integers(-(2**62), 2**62)),
    (pa.list_(pa.int32()), st.lists(st.none() | st.integers(0, 9), max_size=2)),
]


@examples(5_000)
@given(HOURS)
def test_hours(text):
    with suppress(UnreadableHoursError):
        edges = [minute for span in parse_hours(text) for minute in span]
        assert all(one < other for one, other in pairwise([-1, *edges, WEEK + 1]))


@examples(300)
@given(st.lists(TIMES, min_size=1, max_size=40), st.sampled_from([None, "UTC", "America/New_York"]))
def test_times(texts, zone):
    times.order_signs(pa.array(texts))
    moments, _ = times.read_times(pa.array(texts), "day-first", zone)
    assert all(1899 <= one.year <= 9000 for one in filter(None, moments.to_pylist()))
    assert len(times.read_dates(pa.array(texts), "month-first")) == len(texts)


@examples(200)
@given(
    st.datetimes(datetime(1975, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(["%d/%m/%Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p", "%Y-%m-%dT%H:%M:%S"]),
)
def test_a_written_time_is_read_back(moment, spelling):
    moments, _ = times.read_times(pa.array([moment.strftime(spelling)]), "day-first", None)
    assert moments.to_pylist() == [moment.replace(microsecond=0)]


@examples(1_000)
@given(st.integers(0, 10**9), st.booleans(), st.booleans())
def test_a_written_amount_is_read_back(cents, has_commas, decimal_commas):
    text = f"€ {cents / 100:,.2f}".translate(str.maketrans(",.", ".,") if has_commas else {})
    assert numbers.read_amounts(pa.array([text]), decimal_commas=decimal_commas).to_pylist() == [cents / 100]


def separated(header, rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([header, *rows])
    return text.getvalue().encode()


def workbook(header, rows):
    with xlsxwriter.Workbook(data := io.BytesIO(), {"nan_inf_to_errors": True, "in_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([header, *rows]):
            sheet.write_row(number, 0, row)
    return data.getvalue()


@st.composite
def damaged(draw, data):
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(data)))
        noise = st.binary(max_size=3) | st.sampled_from([b'"', b"\n", b"\r", b",", b"\0", b"9", b"[", b"\xff\xfe"])
        data = data[:at] + draw(noise) + data[at + draw(st.sampled_from([0, 1, 1, 1, 9, 10**6])) :]
    return data


@st.composite
def damaged_inside(draw, data):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(copy := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, draw(damaged(old.read(name))) if "sheet1" in name else old.read(name))
    return copy.getvalue()


@st.composite
def files(draw, table):
    header = [column.name for column in table.columns if column.required or draw(st.booleans())] + ["phone"]
    rows = draw(st.lists(st.lists(VALUES, min_size=len(header) - 2, max_size=len(header) + 1), max_size=4))
    match suffix := draw(st.sampled_from(["csv", "tsv.gz", "jsonl", "xlsx", "parquet"])):
        case "csv":
            data = separated(header, rows, draw(st.sampled_from(",;|")))
        case "tsv.gz":
            data = gzip.compress(separated(header, rows, "\t"), mtime=0)
        case "jsonl":
            records = [dict(zip(header, row, strict=False)) for row in rows]
            data = (json.dumps(records) if draw(st.booleans()) else "\n".join(map(json.dumps, records))).encode()
        case "xlsx":
            data = draw(damaged_inside(workbook(header, rows)))
        case _:
            kinds = [draw(st.sampled_from(TYPED)) for _ in header]
            columns = [pa.array([draw(st.none() | values) for _ in rows], kind) for kind, values in kinds]
            pq.write_table(pa.table(columns, header), sink := io.BytesIO())
            data = sink.getvalue()
    return f"{table.name}.{suffix}", draw(st.just(data) | damaged(data))


@examples(2_500)
@given(st.sampled_from(TABLES).flatmap(lambda table: st.tuples(st.just(table), files(table))))
def test_files_and_values(drawn):
    table, (name, data) = drawn
    with TemporaryDirectory() as folder, suppress(FirstbiteError):
        (source := Folder(folder)).path.joinpath(name).write_bytes(data)
        split = FileSplit(
            source,
            table,
            TableMapping(date_order="day-first", decimal_mark="."),
            name,
            DataFile(source.walk(name)[name]),
        )
        for chunk in TypedSplit("key", split, Input(timezone="Asia/Muscat"), Erasures(frozenset("x"))).chunks():
            assert pq.read_table(io.BytesIO(chunk)).schema == raw_schema(table)


@examples(200)
@given(files(RESTAURANTS), files(ORDERS))
def test_drafts(restaurants, orders):
    with TemporaryDirectory() as folder, suppress(FirstbiteError):
        for name, data in (restaurants, orders):
            Folder(folder).write(name, data)
        assert "firstbite.toml" in write_draft(Folder(folder), Folder(folder))[0]


@examples(150)
@given(st.sampled_from(TABLES).flatmap(files))
def test_a_whole_load_accounts_for_every_row(file):
    with TemporaryDirectory() as folder, DuckEngine(DAY, Settings()) as engine, suppress(FirstbiteError):
        shop = Shop(Folder(folder).path, days=1).write()
        (shop.input / file[0].replace(".", "/more.", 1)).parent.mkdir()
        (shop.input / file[0].replace(".", "/more.", 1)).write_bytes(file[1])
        for count in load_input(engine, Folder(shop.input), Settings(), DAY).counts.values():
            assert count.rows_in == count.kept + count.duplicates + count.set_aside


def sheet_cell(column):
    sound = {
        "city": st.just("Puri"),
        "rank": st.integers(1, 9),
        "from": st.dates(date(2027, 1, 1)),
        "until": st.dates(),
    }
    return st.one_of(*[sound.get(column.name, WORDS)] * 3, *[st.none()] * 3, TEXTS)


@examples(60)
@given(st.lists(st.tuples(*map(sheet_cell, STARTER_LISTS.columns)), min_size=20, max_size=40))
def test_a_starter_sheet_never_stops_a_night(rows):
    with TemporaryDirectory() as folder, DuckEngine(DAY, Settings()) as engine:
        shop = Shop(Folder(folder).path, days=0).write()
        header = [column.name for column in STARTER_LISTS.columns]
        (shop.input / "starter_lists.csv").write_bytes(separated(header, rows))
        load_input(engine, Folder(shop.input), Settings(), DAY, [CITIES, RESTAURANTS, STARTER_LISTS])
        catalogue = Catalogue(clean_cities(engine, Settings())["Puri"], clean_restaurants(engine)["Puri"])
        sheet = rows_of("Puri", ["Puri"], engine.rows("SELECT * FROM checked_starter_lists"))
        for row in read_sheet(sheet, catalogue, ["North", "South"])[0]:
            assert row.restaurant_ids
            assert set(row.restaurant_ids) <= set(catalogue.ids)
