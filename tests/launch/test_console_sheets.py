"""Changing the calendar and the starter lists in the console, in files as teams really keep them."""

import csv
import io
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from consoles import Person, field, make_app, text
from shop import Shop, cli

pytestmark = pytest.mark.slow

KONARK = {"name": "Konark", "timezone": "Asia/Kolkata", "launch_date": "2027-05-03"}


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path, cities=("Puri", "Cuttack"), days=0).write()


def sign_in(shop, name="planner"):
    return Person(make_app(shop.input, shop.store), name)


def starter_rows(shop):
    with (shop.input / "starter_lists.csv").open(encoding="utf-8-sig") as file:
        return [{name: value for name, value in row.items() if value} for row in csv.DictReader(file)]


def with_starters(shop, *rows):
    shop["starter_lists"] = [{"city": "Puri"} | row for row in rows]
    return sign_in(shop.write())


def move(person, name, day, was=None):
    was = was or field(person.get("/calendar/edit", name=name), "was")
    return person.post("/calendar/save", name=name, timezone="Asia/Kolkata", launch_date=day, was=was)


def test_the_plan_shows_before_anything_is_saved(shop):
    person, before = sign_in(shop), (shop.input / "cities.csv").read_bytes()
    assert "Week 2 10 May to 16 May 16%" in person.read("/calendar/plan", **KONARK)
    assert (shop.input / "cities.csv").read_bytes() == before
    person.post("/calendar/save", **KONARK, visits="1,200")
    assert cli("calendar", "--input", shop.input, "--city", "Konark", "--json").json()[1]["from"] == "2027-05-03"
    assert "1200 visits a day" in person.read("/calendar")
    backup = person.get("/history", city="Konark").text.partition('href="/history/backup')[2].partition('"')[0]
    assert person.http.get(f"/history/backup{backup}").content == before
    person.post("/calendar/remove", name="Konark")
    assert "Konark" not in (shop.input / "cities.csv").read_text()


def test_a_wrong_city_is_refused_with_what_was_typed(shop):
    person = sign_in(shop)
    for change, words in [
        ({"name": "puri"}, "Puri is already in the calendar"),
        ({"name": "=1+1"}, "starting with a letter"),
        ({"timezone": "Asia/Kolkatta"}, "Did you mean Asia/Kolkata?"),
        ({"launch_date": "soon"}, "needs a date"),
        ({"visits": "many"}, "whole number"),
    ]:
        page = person.post("/calendar/save", **KONARK | change)
        assert words in text(page)
        assert all(field(page, name) == value for name, value in change.items())


def test_a_spreadsheets_own_csv_keeps_its_layout_and_its_dates(shop):
    shop.settings += '[tables.cities]\nfile = "plan.csv"\ncolumns = {city = "Town", launch_date = "Go live"}\n'
    lines = (
        "Launch plan",
        "Town;timezone;Go live;Note",
        "Puri;Asia/Kolkata;25/03/2027;café",
        "Cuttack;Asia/Kolkata;01/04/2027;",
    )
    (path := shop.write().input / "plan.csv").write_bytes("\r\n".join(lines).encode("cp1252"))
    assert "Moved the launch from 25 March 2027 to 5 April 2027" in text(move(sign_in(shop), "Puri", "2027-04-05"))
    assert path.read_bytes().decode("utf-8-sig").split("\r\n")[1:4] == [
        "Town;timezone;Go live;Note",
        "Puri;Asia/Kolkata;2027-04-05;café",
        "Cuttack;Asia/Kolkata;2027-04-01;",
    ]


def test_a_faulty_calendar_row_can_be_mended(shop):
    shop["cities"][0]["timezone"] = "IST?"
    person = sign_in(shop.write())
    assert "This row is not used" in person.read("/calendar")
    assert "The calendar needs mending" in person.read("/")
    move(person, "Puri", "2027-04-05")
    assert "This row is not used" not in person.read("/calendar")


def test_the_second_of_two_calendar_changes_is_told_of_the_first(shop):
    first, second = sign_in(shop), sign_in(shop, "analyst")
    was = field(second.get("/calendar/edit", name="Puri"), "was")
    move(first, "Puri", "2027-04-05")
    page = move(second, "Puri", "2027-04-12", was)
    assert "now it launches on 2027-04-05" in text(page)
    assert field(page, "launch_date") == "2027-04-12"
    assert "Moved the launch from 5 April" in text(move(second, "Puri", "2027-04-12", field(page, "was")))


def test_a_table_that_another_system_writes_is_shown_and_not_changed(shop):
    (shop.input / "cities.csv").unlink()
    pq.write_table(pa.Table.from_pylist(shop["cities"]), shop.input / "cities.parquet")
    pq.write_table(pa.Table.from_pylist([{"city": "Puri", "cuisine": "Odia"}]), shop.input / "starter_lists.parquet")
    person = sign_in(shop)
    for page in person.get("/calendar"), person.post("/calendar/save", **KONARK), person.get("/starters"):
        assert "cannot be changed here" in text(page)
    assert "3 restaurants fit" in person.read("/starters")
    assert "cannot be changed here" in text(person.post("/starters/save", cuisine="Pizza"))
    assert not [*shop.input.glob("cities.csv"), *shop.input.glob("starter_lists.csv")]


def test_a_workbook_keeps_its_other_tabs_merged_areas_and_notes(shop):
    book = openpyxl.Workbook()
    book.active.append(["Read me", "=1+1"])
    for city in "Cuttack", "Puri":
        tab = book.create_sheet(city)
        for row in (
            ["Picks"],
            ["City", "Zone", "Cuisine", "Who said"],
            [city, "North", "Odia", "a"],
            [city, None, "Pizza", "b"],
        ):
            tab.append(row)
        tab.merge_cells("B3:B4")
    book.save(path := shop.input / "starter_lists.xlsx")
    shop.settings += '[tables.starter_lists]\ncolumns = {area = "Zone"}\n'
    person = sign_in(shop.write())
    person.post("/starters/remove", key=person.starter_keys()[0])
    person.post("/starters/save", area="South", restaurant="=Biryani House 0", until="2027-06-30")
    saved = openpyxl.load_workbook(path)
    assert list(saved["Puri"].values)[1:] == [
        ("City", "Zone", "Cuisine", "Who said", "restaurant", "until"),
        ("Puri", "North", "Pizza", "b", None, None),
        ("Puri", "South", None, None, "=Biryani House 0", datetime(2027, 6, 30)),
    ]
    assert saved["Puri"]["E4"].data_type == "s"
    assert list(saved["Cuttack"].values) == list(book["Cuttack"].values)
    assert saved.worksheets[0]["B1"].value == "=1+1"


def test_a_tab_with_formulas_is_left_alone(shop):
    book = openpyxl.Workbook()
    for row in ["city", "timezone", "launch_date"], ["Puri", "Asia/Kolkata", date(2027, 3, 1), "=C2+7"]:
        book.active.append(row)
    (shop.input / "cities.csv").unlink()
    book.save(path := shop.input / "cities.xlsx")
    before = path.read_bytes()
    assert "has formulas" in text(sign_in(shop).post("/calendar/save", **KONARK))
    assert path.read_bytes() == before


def test_mistakes_show_beside_their_row_and_mend_with_a_click(shop):
    person = with_starters(
        shop, {"area": "Norht", "cuisine": "Biriyani", "note": "kept"}, {"cuisine": "Odia", "rank": "first"}
    )
    page = person.get("/starters")
    assert "2 rows have mistakes" in text(page)
    assert "Norht: did you mean North? Use North Biriyani: did you mean Biryani? Use Biryani" in text(page)
    person.post("/starters/save", key=person.starter_keys()[0], area="Norht", cuisine="Biriyani", fix="area=North")
    key = next(
        key
        for key in person.starter_keys()
        if "Use Biryani"
        in text(person.get("/starters", edit=key)).partition("Change this row")[2].partition("Remove this row")[0]
    )
    person.post("/starters/save", key=key, area="North", cuisine="Biriyani", fix="cuisine=Biryani")
    person.post("/starters/save", key=person.starter_keys()[0], cuisine="Odia", rank="1")
    assert "mistake" not in person.read("/starters")
    assert starter_rows(shop) == [
        {"city": "Puri", "area": "North", "cuisine": "Biryani", "note": "kept"},
        {"city": "Puri", "cuisine": "Odia", "rank": "1"},
    ]


def test_a_new_mistake_is_not_saved_and_a_shut_restaurant_is_pointed_out(shop):
    shop.restaurant("Puri-0")["opening_hours"] = "18:00-23:00"
    shop.restaurant("Puri-1")["name"] = shop.restaurant("Puri-2")["name"] = "Twin"
    person = with_starters(shop, {"meal": "breakfast", "restaurant": "Puri-0"})
    assert "It is shut at breakfast" in person.read("/starters")
    assert "Use Puri-1 in South Use Puri-2 in North" in text(person.post("/starters/save", restaurant="Twin"))
    assert len(starter_rows(shop)) == 1
    assert [match["value"] for match in person.get("/starters/search", q="twin south").json()] == ["Puri-1"]


def test_people_who_edit_at_once_in_several_consoles_lose_nothing(shop):
    people = [with_starters(shop, {"cuisine": "Odia"}), sign_in(shop), sign_in(shop)]
    (key,) = people[0].starter_keys()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda n: people[n].post("/starters/save", restaurant=f"Puri-{n}"), range(3)))
    people[0].post("/starters/save", key=key, cuisine="Pizza")
    page = people[1].post("/starters/save", key=key, cuisine="Chinese", dish="")
    assert "Theirs is kept" in text(page)
    assert "<option selected>Chinese" in page.text
    assert sorted(row.get("restaurant") or row["cuisine"] for row in starter_rows(shop)) == [
        "Pizza",
        "Puri-0",
        "Puri-1",
        "Puri-2",
    ]


def test_an_upload_keeps_what_others_changed_since_its_download(shop):
    rows = {"cuisine": "Odia", "rank": 1, "note": "kept"}, {"cuisine": "Pizza"}, {"city": "Cuttack", "cuisine": "Odia"}
    person = with_starters(shop, *rows)
    book = openpyxl.load_workbook(io.BytesIO(person.get("/starters/download").content))
    tab = book.worksheets[0]
    assert [tab["F2"].value, tab["F3"].value] == ["Odia", "Pizza"]
    tab["F2"], tab["E4"] = "Chinese", "Biryani Huose 0"
    book.save(data := io.BytesIO())
    person.post("/starters/remove", key=person.starter_keys()[1])
    person.post("/starters/save", cuisine="Biryani")
    review = person.upload("mine.xlsx", data.getvalue())
    assert "2 rows to add, and 1 to remove" in text(review)
    assert "Row 4: Biryani Huose 0: did you mean Biryani House 0?" in text(review)
    person.apply(review)
    person.apply(review)
    assert starter_rows(shop) == [
        {"city": "Puri", "cuisine": "Chinese", "rank": "1", "note": "kept"},
        {"city": "Cuttack", "cuisine": "Odia"},
        {"city": "Puri", "cuisine": "Biryani"},
        {"city": "Puri", "area": "North", "meal": "breakfast", "rank": "1", "restaurant": "Biryani Huose 0"},
    ]


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_an_untouched_download_changes_nothing(shop, kind):
    shop.restaurant("Puri-0")["name"] = "@Home"
    person = with_starters(
        shop, {"restaurant": "@Home"}, {"max_price": "Rs. 199.5", "from": "25/03/2027"}, {"dish": "ପଖାଳ"}
    )
    review = person.upload(f"sheet.{kind}", person.get("/starters/download", kind=kind).content)
    assert "0 rows to add, and 0 to remove" in text(review)


def test_an_upload_that_cannot_be_used_says_why(shop):
    person = with_starters(shop, {"cuisine": "Odia"})
    for name, data, words in [
        ("photo.png", b"\x89PNG", "Choose an Excel"),
        ("big.csv", b"x" * 5_000_001, "the limit is 5 MB"),
        ("long.csv", b"city,dish\n" + b"Puri,x\n" * 40_000, "too many rows"),
        ("broken.xlsx", b"PK\x03\x04 not a workbook", "Download the sheet from here"),
        ("empty.csv", b"", "Download the sheet from here"),
        ("other.csv", b"name,phone\na,1\n", "other.csv has no column city"),
        ("cuttack.csv", b"city,cuisine\nCuttack,Odia\n", "rows for another city"),
    ]:
        assert words in text(person.upload(name, data))
    assert person.upload("huge.csv", b"x" * 11_000_000).status_code == 413
    assert starter_rows(shop) == [{"city": "Puri", "cuisine": "Odia"}]


def test_a_calendar_in_a_database_is_shown_and_not_changed(shop, tmp_path):
    with closing(sqlite3.connect(tmp_path / "plans.db", autocommit=True)) as database:
        database.execute("CREATE TABLE plans AS SELECT 'Puri' city, 'Asia/Kolkata' timezone, '2027-04-05' launch_date")
    shop["cities"] = []
    shop.settings += f'[tables.cities]\nurl = "sqlite://{tmp_path}/plans.db"\nquery = "SELECT * FROM plans"\n'
    person = sign_in(shop.write())
    assert "5 April 2027" in person.read("/calendar")
    assert "This comes from a database" in text(person.post("/calendar/save", **KONARK))
    assert "Saved Odia" in text(person.post("/starters/save", cuisine="Odia"))
