"""What warehouses, data frames and scrapers write is read right, or refused with its cause."""

import bz2
import gzip
import io
import json
from compression import zstd
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from firstbite.errors import RejectedError
from test_files import CITIES, EXPECTED, ORDERS, RESTAURANTS, TYPED, read, text  # noqa: F401

# ruff: noqa: F811  (`read` is a fixture.)

FIRST, SECOND = text(ORDERS[:2]), text([ORDERS[0], ORDERS[2]])
AS_JSON = json.dumps(dict(zip(ORDERS[0], ORDERS[2], strict=True)))
VEGETARIAN = "user_id,diet\nu1,veg\n"
PARTS = {
    "no ending": {"orders/0001_part_00": SECOND},
    "packed, with no ending": {"orders/000001_0": gzip.compress(SECOND.encode())},
    "zstd": {"orders/b.csv.zst": zstd.compress(SECOND.encode())},
    "bzip2": {"orders/b.bz2": bz2.compress(SECOND.encode())},
    "text": {"orders/b.txt": SECOND},
    "JSON": {"orders/b.json": AS_JSON},
    "packed JSON": {"orders/b.gz": gzip.compress(AS_JSON.encode())},
    "Parquet with no ending": {"orders/b": TYPED[1:].to_parquet()},
    "empty parts": {"orders/b.csv": SECOND, "orders/part-2.csv": "", "orders/data_0_1_0.csv.gz": gzip.compress(b"")},
    "side files": {"orders/b.csv": SECOND, "orders/README.md": "Hi", "orders/manifest": "{}", "orders/c.csv.tmp": "o"},
    "a value in the path": {
        "orders/area=Caf%C3%A9 Row%2C East/b.csv": text([row[:4] + row[5:] for row in ORDERS[::2]])
    },
}


@pytest.mark.parametrize("files", PARTS.values(), ids=PARTS)
def test_every_part_of_a_folder_is_read(read, files):
    assert read({"orders/a.csv": FIRST} | files) == EXPECTED


@pytest.mark.parametrize(
    "files",
    [
        {"users.json": '[{"user_id": "u1", "diet": "veg"}]'},
        {"Users.txt": VEGETARIAN},
        {"users": VEGETARIAN},
        {"users.csv": VEGETARIAN, "users.sql": "SELECT 1", "users.csv.bak": VEGETARIAN, "user_notes.csv": "id,note\n"},
    ],
)
def test_users_are_found_under_any_ending(read, files):
    assert read(files, "SELECT user_id, diet FROM users") == [("u1", "veg")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"users_2027-03-20.csv": VEGETARIAN}, "users_2027-03-20.csv looks like the users table"),
        ({"users.csv": "user_id\n", "Customers/a.csv": "id,is_veg\n1,1\n"}, "Customers/a.csv looks like the users"),
        ({"users.json": ""}, "users.json is empty"),
        ({"users.xls": b"\xd0\xcf"}, "users.xls is in a format that is not read"),
        ({"orders/a.csv": FIRST, "orders/b.avro": b"Obj"}, "b.avro is in a format that is not read"),
        ({"orders/a.csv": FIRST, "orders/2027-03-04.csv": ""}, "is empty"),
        ({"orders/data/a.parquet": TYPED.to_parquet(), "orders/metadata/v1.metadata.json": "{}"}, "Iceberg"),
        ({"orders/a.parquet": TYPED.to_parquet(), "orders/_delta_log/00000000000000000000.json": "{"}, "Delta"),
        ({"users.csv": b"\x89PNG\0\x8d\xd8\xd8\x81"}, "users.csv is not text"),
        ({"users.csv": "user_id,diet\nU1,veg\n"}, "orders.csv, row 2: user_id differs from one in users.csv"),
        ({"users.csv": "user_id\n0042\n", "orders.csv": text().replace("u1", "42")}, "leading zeros"),
        ({"orders/a.csv": FIRST, "orders/b.csv": SECOND.replace("2,,", "2,U1,")}, "letter case"),
        ({"restaurants.csv": "restaurant_id,city\n007,Puri\n", "orders.csv": SECOND}, "restaurant_id differs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_nothing_is_left_out_in_silence(read, files, message):
    with pytest.raises(RejectedError, match=message):
        read(files)


@pytest.mark.parametrize(
    ("spelling", "listed", "joined"),
    [("lower-case", "U1", 1), ("upper-case", "U1", 1), ("no-leading-zeros", "0u1", 1), ("exact", "U1", 0)],
)
def test_a_setting_says_how_ids_are_spelt(read, spelling, listed, joined):
    query = "SELECT count(*) FROM orders JOIN users USING (user_id)"
    assert read({"users.csv": f"user_id,diet\n{listed},veg\n"}, query, input={"user_ids": spelling}) == [(joined,)]


@pytest.mark.parametrize(("listed", "logged"), [(str.upper, str.lower), (str.lower, str.upper)])
def test_a_uuid_keeps_its_diet_in_either_case(read, capsys, listed, logged):
    ordering, new = (f"abcdef0{n}-0000-4000-8000-000000000000" for n in (1, 2))
    files = {"users.csv": f"user_id,diet\n{listed(ordering)},veg\n{listed(new)},veg\n"}
    rows = read(files | {"orders.csv": text().replace("u1", logged(ordering))}, "SELECT user_id, diet FROM users")
    assert {(logged(ordering), "veg"), (logged(new), "veg"), (listed(new), "veg")} <= set(rows)
    assert "different letter case" in capsys.readouterr().err


def test_a_number_is_one_id_however_each_file_types_it(read):
    users = io.BytesIO()
    pq.write_table(pa.table({"user_id": pa.array([5]).cast(pa.decimal128(38, 9))}), users)
    orders = {"orders/a.csv": FIRST.replace("u1", "5.0"), "orders/b.csv": SECOND.replace("2,,", "2,5,")}
    query = "SELECT user_id FROM orders JOIN users USING (user_id)"
    assert read(orders | {"users.parquet": users.getvalue()}, query) == [("5",), ("5",)]


@pytest.mark.parametrize("file", [None, "users/*/*.parquet"])
def test_a_delta_table_gives_only_its_live_rows(read, tmp_path, file):
    rows = pa.table({"user_id": ["a", "b", "c"], "area": ["Old Town", "Old Town", None]})
    write_deltalake(tmp_path / "users", rows.slice(1), partition_by=["area"])
    write_deltalake(tmp_path / "users", rows, partition_by=["area"], mode="overwrite")
    (table := DeltaTable(tmp_path / "users")).delete("user_id = 'b'")
    table.create_checkpoint()
    assert read({}, "SELECT user_id, area FROM users", tables={"users": {"file": file}}) == [
        ("a", "Old Town"),
        ("c", None),
    ]
    assert read.counts["users"].rows_in == 2


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_stray_byte_spoils_only_its_own_letter_and_is_reported(read, encoding):
    users = "user_id,area\n1,Café\n2,A".encode(encoding) + b"\x8d\n"
    assert read({"users.csv": users}, "SELECT area FROM users") == [("A\ufffd",), ("Café",)]
    assert "users.csv, row 3: area has a byte" in str(read.counts["users"].warnings[0])


def test_a_renamed_column_is_reported_until_both_names_are_mapped(read):
    files = {
        "orders/1.csv": text([[*ORDERS[0], "status"], [*ORDERS[1], "delivered"]]),
        "orders/2.csv": text([[*ORDERS[0], "state"], [*ORDERS[2], "cancelled"]]),
    }
    read(files)
    (warning,) = read.counts["orders"].warnings
    assert warning.file == "orders/2.csv"
    assert (
        'the file lacks status, which orders/1.csv has; if it was renamed, set status = ["status", "state"]'
        in warning.reason
    )
    mapping = {"orders": {"columns": {"status": ["status", "state"]}}}
    assert read(files, "SELECT status FROM orders", tables=mapping) == [("cancelled",), ("delivered",)]
    assert read(files | {"orders/2.csv": SECOND}) == EXPECTED
    assert "the file lacks status" in read.counts["orders"].warnings[0].reason


@pytest.mark.parametrize(
    ("written", "city"),
    [
        ("PURI.", "Puri"),
        ("\uff30\uff55\uff52\uff49", "Puri"),
        ("st. john", "St. John"),
        ("St-John", None),
        ("Pur", None),
    ],
)
def test_a_city_is_known_despite_its_punctuation_unless_two_would_fit(read, written, city):
    cities = CITIES + "St. John,UTC,2027-01-15\nSt John,UTC,2027-01-15\n"
    files = {"cities.csv": cities, "restaurants.csv": f"{RESTAURANTS}new,{written},Tea,10\n"}
    files["users.csv"] = f"user_id,city\nu1,{written}\n"
    assert read(files, "SELECT city FROM restaurants WHERE restaurant_id = 'new'") == [(city,)] * bool(city)
    assert read(files, "SELECT city FROM users") == [(city,)]


def test_columns_that_the_same_files_lack_share_a_warning(read):
    read({"orders/1.csv": text([row[:4] for row in ORDERS[:2]]), "orders/2.csv": SECOND})
    (warning,) = read.counts["orders"].warnings
    assert warning.reason == "the file lacks area, lat, lon, which orders/2.csv has"


@pytest.mark.parametrize(("writer", "hour"), [({"org.apache.spark.version": "4.1.0"}, 5), ({}, 0)])
def test_int96_times_are_in_utc_where_spark_wrote_them(read, writer, hour):
    rows = pa.Table.from_pandas(TYPED[1:].assign(ordered_at=datetime(2027, 3, 4))).replace_schema_metadata(writer)
    pq.write_table(rows, file := io.BytesIO(), use_deprecated_int96_timestamps=True)
    assert read({"orders.parquet": file.getvalue()}, "SELECT hour(local_at) FROM orders") == [(hour,)]


@pytest.mark.parametrize(
    "written",
    [
        "2027-03-04 00:30:00.000 Asia/Kolkata",
        "2027-03-03 14:00 America/New_York",
        "2027-03-03T20:00+01:00[Europe/Paris]",
        "2027-03-03T19:00:00Z[UTC]",
        "04-MAR-27 12.30.00.000000000 AM",
        "20270303T190000Z",
    ],
)
def test_times_as_databases_write_them(read, written):
    assert read({"orders.csv": text().replace("2027-03-04 00:30:00", written)}) == EXPECTED


def restaurant(read, header, *rows, columns=None, **settings):
    """Those columns of a restaurant that has these rows."""
    lines = [f"restaurant_id,city,{header}", *(f"7,Puri,{row}" for row in rows)]
    query = f"SELECT {columns or header} FROM restaurants"
    (found,) = read({"restaurants.csv": "\n".join(lines) + "\n", "orders.csv": SECOND}, query, **settings)
    return found


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (r'"The \"Deck\"",Beach', ('The "Deck"', "Beach")),
        (r'"12\", thin","A\\B"', ('12", thin', "A\\B")),
        (r"Rice\, Dal,\N", ("Rice, Dal", None)),
        ("Rice\\\nDal,\\\\N", ("Rice Dal", None)),
        (r"Up\Down\,Beach", ("Up\\Down\\", "Beach")),
        (r'"Up\","The ""Deck"""', ("Up\\", 'The "Deck"')),
    ],
)
def test_a_backslash_escapes_only_where_the_rows_need_it(read, row, expected):
    assert restaurant(read, "name,area", row) == expected


@pytest.mark.parametrize("none", ["1970-01-01 05:30:00", "1900-01-01", "0001-01-01T00:00:00Z", "0", "12/30/1899"])
def test_a_placeholder_date_is_no_date(read, none):
    assert restaurant(read, "listed_at,closed_at", f"{none},{none}") == (datetime(2027, 1, 14, 18, 30), None)


def test_an_update_in_the_year_9999_hides_no_cancellation(read):
    orders = text([[*ORDERS[0], "status", "updated_at"], [*ORDERS[1], "cancelled", "9999-12-31"]])
    assert read({"orders.csv": orders}, "SELECT status FROM orders") == [("cancelled",)]


def test_the_newest_copy_wins_in_every_table(read):
    rows = "non_veg,Old,2027-02-01,2027-02-01", "veg,New,,2027-03-01"
    found = restaurant(read, "diet,menu_text,closed_at,updated_at", *rows, columns="diet, menu_text, closed_at")
    assert found == ("veg", "New", None)
    files = {
        "users.csv": "user_id,diet,updated_at\nu1,veg,2027-02-01\nu1,non_veg,2027-03-01\n",
        "cities.csv": "city,timezone,launch_date,updated_at\nPuri,UTC,2027-01-01,2026-12-01\n"
        "Puri,Asia/Kolkata,2027-01-15,2027-01-02\n",
        "orders.csv": SECOND,
    }
    assert read(files, "SELECT diet, timezone FROM users, cities") == [("non_veg", "Asia/Kolkata")]


def test_a_row_for_each_dish_makes_one_menu(read):
    rows = "Tea,20,Cafe", "Platter,900,Odia", "Dalma,120,Odia"
    assert restaurant(read, "menu_text,price,cuisines", *rows) == ("Dalma, Platter, Tea", 120, "Cafe,Odia")
    assert restaurant(read, "diet", "veg", "non_veg") == ("non_veg",)
    assert "copies that differ" in read.counts["restaurants"].warnings[0].reason


@pytest.mark.parametrize(
    ("header", "row", "is_closed"),
    [("active", "No", True), ("is_active", "0.0", True), ("active", "TRUE", False), ("_fivetran_deleted", "t", True)],
)
def test_a_flag_closes_a_restaurant_by_the_end_of_the_day(read, header, row, is_closed):
    closed_at = datetime(2027, 3, 20, 18, 29) if is_closed else None
    assert restaurant(read, header, row, columns="closed_at") == (closed_at,)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ('4.1/5,"1,200"', (4.1, 1200)),
        ('"3,9 / 5",1.2K', (3.9, 1200)),
        ("8.4,500+", (8.4, 500)),
        ("4 stars,(1K+ ratings)", (4, 1000)),
        ("NEW,Too Few Ratings", (None, None)),
        ("-,--", (None, None)),
    ],
)
def test_ratings_as_listings_show_them(read, row, expected):
    assert restaurant(read, "rating,rating_count", row) == expected
    assert not read.counts["restaurants"].warnings


def test_a_list_as_numpy_prints_it(read):
    assert restaurant(read, "cuisines", "['North Indian' 'Cafe']") == ("North Indian,Cafe",)


@pytest.mark.parametrize(
    ("second", "prices"), [("Rs 300 for 2 people (approx.)", [300, 300]), ("90 for one", [90, 150])]
)
def test_prices_for_one_and_for_two_are_put_on_one_scale(read, second, prices):
    files = {"restaurants.csv": f"restaurant_id,city,price\n007,Puri,₹150 for one\n7,Puri,{second}\n"}
    assert read(files, "SELECT price FROM restaurants") == [(price,) for price in prices]


@pytest.mark.parametrize(("ratings", "kept"), [("1 1 1 1 1 0", 0), ("9 8 8 7 10 9 4", 0), ("1 1 1 1 1 0 4", 6)])
def test_thumbs_and_marks_out_of_ten_are_not_stars(read, ratings, kept):
    rows = [[*ORDERS[0], "rating"], *([n, *ORDERS[1][1:], rating] for n, rating in enumerate(ratings.split()))]
    assert read({"orders.csv": text(rows)}, "SELECT count(rating) FROM orders") == [(kept,)]
    assert bool(read.counts["orders"].warnings) == (not kept)
