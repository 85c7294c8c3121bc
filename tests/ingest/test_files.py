"""A file as people really save it gives the same rows as a clean one, or a message that names the cause."""

import csv
import gzip
import io
import json
import uuid
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from firstbite.config import Settings
from firstbite.engines.duck import DuckEngine
from firstbite.errors import RejectedError
from firstbite.ingest.load import load_input
from firstbite.store.folder import Folder

CITIES = "city,timezone,launch_date\nPuri,Asia/Kolkata,2027-01-15\n"
RESTAURANTS = "restaurant_id,city,name,price\n007,Puri,Café Konark,1200\n7,Puri,Dalma,250.5\n"
ORDERS = [
    ["order_id", "user_id", "restaurant_id", "ordered_at", "area", "lat", "lon"],
    ["9007199254740993", "u1", "007", "2027-03-13 19:05:00", "NA", "20.355", "85.82"],
    ["2", "", "7", "2027-03-04 00:30:00", "Café Row, East", "", ""],
]
EXPECTED = [
    ("2", None, "7", datetime(2027, 3, 3, 19, 0), date(2027, 3, 4), "dinner", "Café Row, East", None),
    ("9007199254740993", "u1", "007", datetime(2027, 3, 13, 13, 35), date(2027, 3, 13), "dinner", "NA", 20.355),
]


def text(rows=ORDERS, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return buffer.getvalue()


def with_times(first, second):
    return text().replace("2027-03-13 19:05:00", first).replace("2027-03-04 00:30:00", second)


def workbook(*sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(
        files, query="SELECT order_id, user_id, restaurant_id, ordered_at, day, meal, area, lat FROM orders", **own
    ):
        has_orders = any(name.lower().startswith(("orders", "sales")) for name in files)
        clean = {"cities.csv": CITIES, "restaurants.csv": RESTAURANTS} | ({} if has_orders else {"orders.csv": text()})
        for name, content in (clean | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        settings, day = Settings.model_validate(own), date(2027, 3, 20)
        with DuckEngine(day, settings) as engine:
            read.counts = load_input(engine, Folder(tmp_path), settings, day).counts
            return [tuple(row.values()) for row in engine.rows(f"{query} ORDER BY ALL")]

    return read


TYPED = pd.DataFrame(ORDERS[1:], columns=ORDERS[0]).assign(
    order_id=[9007199254740993, 2], ordered_at=lambda rows: pd.to_datetime(rows.ordered_at), lat=[20.355, None]
)
SAME_ORDERS = {
    "clean": {"orders.csv": text()},
    "tabs": {"orders.tsv": text(delimiter="\t")},
    "semicolons and decimal commas": {"orders.csv": text(delimiter=";").replace("20.355;85.82", "20,355;85,82")},
    "byte-order mark and Windows line ends": {"orders.csv": text(lineterminator="\r\n").encode("utf-8-sig")},
    "Windows-1252": {"orders.csv": text().encode("cp1252")},
    "UTF-16": {"orders.csv": text(delimiter="\t").encode("utf-16")},
    "title and empty rows": {"orders.csv": "Orders, March\n\n" + text().replace("\n", "\n,,,,,,\n\n")},
    "header in another case": {
        "Orders.CSV": text([[f" {n.replace('_', ' ').title()} " for n in ORDERS[0]], *ORDERS[1:]])
    },
    "spaces around values": {"orders.csv": text([[f" {cell}\u00a0" for cell in row] for row in ORDERS])},
    "last cells left off": {"orders.csv": text().replace(",,\n", "\n")},
    "a line of totals": {"orders.csv": text() + "Total,,,,,,\n"},
    "ids as pandas floats": {"orders.csv": text().replace("0993,", "0993.0,").replace("\n2,", "\n2.0,")},
    "padding with NUL, and Odia digits": {
        "orders.csv": text().replace("u1", "u1\0").replace("20.355", "\u0b68\u0b66.355")
    },
    "gzip": {"orders.csv.gz": gzip.compress(text().encode())},
    "a folder, with a file twice": {"orders/a.csv": text(), "orders/b.csv": text(ORDERS[:2]), "orders/_SUCCESS": ""},
    "JSON lines": {
        "orders.jsonl": "".join(json.dumps(dict(zip(ORDERS[0], row, strict=True))) + "\n" for row in ORDERS[1:])
    },
    "a JSON array": {"orders.jsonl": json.dumps([dict(zip(ORDERS[0], row, strict=True)) for row in ORDERS[1:]])},
    "Parquet": {"orders.parquet": TYPED.to_parquet()},
    "Parquet in UTC": {
        "orders.parquet": TYPED.assign(
            ordered_at=TYPED.ordered_at.dt.tz_localize("Asia/Kolkata").dt.tz_convert("UTC")
        ).to_parquet()
    },
    "a workbook": {
        "orders.xlsx": workbook(
            [["Notes"]], [["March"], ORDERS[0], ORDERS[1], [2, None, 7, datetime(2027, 3, 4, 0, 30), ORDERS[2][4]]]
        )
    },
    "offsets": {"orders.csv": with_times("2027-03-13T13:35:00Z", "2027-03-04 00:30 +0530")},
    "negative offsets": {"orders.csv": with_times("2027-03-13 10:05:00 -03:30", "2027-03-03 19:00:00 UTC")},
    "day first": {"orders.csv": with_times("13/03/2027 19:05", "04/03/2027 0:30")},
    "month first": {"orders.csv": with_times("3/13/27 7:05 PM", "3/4/27 12:30 AM")},
    "ISO with PM": {"orders.csv": with_times("2027-03-13 07:05:00 PM", "2027-03-04 12:30:00 am")},
    "named months": {"orders.csv": with_times("13-Mar-2027 19:05", '"Thursday, March 4th, 2027 12:30am"')},
    "epoch": {"orders.csv": with_times("1804944900", "1804100400000")},
}


@pytest.mark.parametrize("files", SAME_ORDERS.values(), ids=SAME_ORDERS)
def test_every_form_gives_the_same_orders(read, files):
    assert read(files) == EXPECTED


@pytest.mark.parametrize(
    "prices", [("₹1,200", "Rs. 250.50"), ("1.200,00 €", "250,5 €"), ("1 200/-", "INR 250.5"), ("1,2E+03", "250.5")]
)
def test_prices_as_people_write_them(read, prices):
    rows = [["restaurant_id", "city", "price"], ["007", "Puri", prices[0]], ["7", " PURI", prices[1]]]
    assert read({"restaurants.csv": text(rows)}, "SELECT city, price FROM restaurants") == [
        ("Puri", 250.5),
        ("Puri", 1200),
    ]


def test_a_price_with_three_decimals_is_read_by_its_type_or_its_setting(read):
    rows, query = [["restaurant_id", "city", "price"], ["7", "Puri", 1.125]], "SELECT price FROM restaurants"
    assert read({"restaurants.csv": text(rows)}, query, tables={"restaurants": {"decimal_mark": "."}}) == [(1.125,)]
    assert read({"sheet.xlsx": workbook(rows)}, query, tables={"restaurants": {"file": "*.xlsx"}}) == [(1.125,)]
    typed = pd.DataFrame([["7", "Puri", Decimal("1.125")]], columns=rows[0]).to_parquet()
    assert read({"r.parquet": typed}, query, tables={"restaurants": {"file": "r.parquet"}}) == [(1.125,)]


def opens(*seconds):
    rows = [["u", f"2027-03-04 10:0{n}", "open", 7, one] for n, one in enumerate(seconds)]
    return {"actions.csv": text([["user_id", "acted_at", "kind", "restaurant_id", "seconds"], *rows])}


@pytest.mark.parametrize(("seconds", "mark"), [("1,200", "."), ("1.200s", ",")])
def test_seconds_in_the_thousands_are_never_guessed(read, seconds, mark):
    assert read(opens(seconds), "SELECT seconds FROM actions") == [(None,)]
    assert "decimal_mark" in read.counts["actions"].warnings[0].reason
    assert read(opens(seconds), "SELECT seconds FROM actions", tables={"actions": {"decimal_mark": mark}}) == [(1200,)]


def test_seconds_to_the_millisecond_need_no_setting(read):
    assert read(opens("1.200", "0.731"), "SELECT seconds FROM actions") == [(0.731,), (1.2,)]


def test_a_whole_hour_with_dots_is_in_the_declared_zone(read):
    files = {"orders.csv": with_times("13 March 2027 7 p.m.", "4 March 2027 7 pm")}
    assert read(files, "SELECT hour(ordered_at) FROM orders", input={"timezone": "UTC"}) == [(19,), (19,)]


def test_text_that_is_valid_utf8_is_read_as_utf8(read):
    actions = "user_id,acted_at,kind,text,seconds\n" + "u,2027-03-04\u00a010:00:00,search,açaí\u00a0bowl,\n"
    assert read({"actions.csv": actions}, "SELECT text FROM actions") == [("açaí bowl",)]


def test_ids_may_be_parquet_uuids(read):
    user = uuid.UUID(int=7)
    pq.write_table(pa.table({"user_id": pa.array([user.bytes], pa.uuid())}), file := io.BytesIO())
    assert read({"users.parquet": file.getvalue()}, "SELECT user_id FROM users") == [(str(user),)]


def test_names_in_any_script_survive(read):
    restaurants = RESTAURANTS.replace("Dalma", "ଡାଲମା ଘର").replace("Café Konark", "مطعم مسقط")
    assert read({"restaurants.csv": restaurants}, "SELECT name FROM restaurants") == [("مطعم مسقط",), ("ଡାଲମା ଘର",)]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"orders.csv": with_times("03/04/2027 19:05", "04/03/2027 00:30")}, "row 2: 03/04/2027 19:05 .* date_order"),
        ({"orders.csv": text().replace("9007199254740993", "9.01E+15")}, "row 2: order_id looks like 9.91E"),
        ({"orders.csv": text().replace('East"', "East")}, "row 3: a quote .* is never closed"),
        ({"orders.csv.gz": gzip.compress(text().encode())[:-20]}, "cut off"),
        ({"orders.parquet": TYPED.to_parquet()[:-20]}, "cut off"),
        ({"orders.xlsx": b"not a workbook"}, "damaged"),
        ({"orders.csv": ""}, "is empty"),
        ({"orders.csv": text().replace("area", "Order ID")}, "two columns called order_id"),
        ({"orders.csv": text().replace("NA", "x" * 200_000)}, "area is over 100,000 bytes"),
        ({"orders.csv": text() + "x" * 40_000_000}, "row 4: .* over 16,000,000 characters"),
        (
            {"orders.csv.gz": gzip.compress(text().encode() + (b"," * 6 + b" " * 90_000 + b"\n") * 1_500)},
            "200 times its size",
        ),
        (
            {"orders.xlsx": workbook([*ORDERS, *[[]] * 5_000, {"XFD": "stray"}])},
            "spans over 10,000,000 cells.* column XFD",
        ),
        ({"orders.jsonl": '[{"order_id": 1},'}, "array that is cut off"),
        ({"orders.parquet": TYPED.assign(area=[{"phone": 1}] * 2).to_parquet()}, "area holds objects"),
        ({"orders.parquet": TYPED.assign(area=b"\xff").to_parquet()}, "area is stored as binary"),
        ({"orders.csv": with_times("soon", "later")}, "2 of the 2 rows in orders cannot be used"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, files, message):
    with pytest.raises(RejectedError, match=message):
        read(files)


def test_a_mapping_takes_an_export_as_it_is(read):
    export = "No,Who,Shop,When,State\n1,u,7,03/04/2027 13:35,Refunded\n"
    mapping = {
        "file": "sales-*.txt",
        "date_order": "month-first",
        "columns": {
            "order_id": "No",
            "user_id": "Who",
            "restaurant_id": "Shop",
            "ordered_at": "When",
            "status": "State",
        },
        "values": {"status": {"refunded": "cancelled"}},
        "constants": {"area": "Beach"},
    }
    query = "SELECT local_at, status, area FROM orders"
    rows = read({"sales-1.txt": export}, query, tables={"orders": mapping}, input={"timezone": "UTC"})
    assert rows == [(datetime(2027, 3, 4, 19, 5), "cancelled", "Beach")]


def test_a_bad_row_is_found_by_its_number_in_the_file(read):
    read({"orders.csv": "Title\n" + text() + "\n3,u,7,2027-03-04 10:00,a,1,2,surplus\n4,u,7\n" + text(ORDERS[1:] * 4)})
    assert [(one.line, one.reason[:22]) for one in read.counts["orders"].reasons] == [
        (7, "ordered_at is empty"),
        (6, "the row has more cells"),
    ]


def test_each_event_has_one_day_across_daylight_saving(read):
    cities = CITIES.replace("Asia/Kolkata", "America/New_York")
    orders = with_times("2027-03-14T04:59:00Z", "2027-03-15T04:00:00Z")
    rows = read({"cities.csv": cities, "orders.csv": orders}, "SELECT local_at FROM orders")
    assert rows == [(datetime(2027, 3, 13, 23, 59),), (datetime(2027, 3, 15, 0, 0),)]


def test_hours_that_cannot_be_read_are_told_from_no_hours(read):
    files = {"restaurants.csv": "restaurant_id,city,opening_hours\n007,Puri,ask us\n7,Puri,\n8,Puri,9-17\n"}
    query = "SELECT restaurant_id, opening_hours, has_unreadable_hours FROM restaurants"
    assert read(files, query) == [("007", None, True), ("7", None, False), ("8", "9-17", False)]
