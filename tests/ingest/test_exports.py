"""Real exports and their faults, from the command line: the right release, or a refusal that names the cause."""

import gzip
import json
import shutil
import tomllib
from datetime import timedelta
from itertools import product

import pandas as pd
import pyarrow.parquet as pq
import pytest

from shop import DAY, Shop, cli, ids, request

pytestmark = pytest.mark.slow

EVE = DAY - timedelta(1)


def frame(shop, city):
    return pd.DataFrame([row for row in shop["orders"] if row["restaurant_id"].startswith(f"{city}-")])


def put(shop, name, content):
    path = shop.input / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def csv(rows, **options):
    return rows.to_csv(index=False, **options)


def split_by_city(shop, files):
    shop.write()
    (shop.input / "orders.csv").unlink(missing_ok=True)
    shutil.rmtree(shop.input / "orders", ignore_errors=True)
    for name, content in files.items():
        put(shop, f"orders/{name}", content)


def times(rows, spelling):
    return rows.assign(ordered_at=pd.to_datetime(rows.ordered_at).dt.strftime(spelling))


def epoch(rows):
    moments = pd.to_datetime(rows.ordered_at).dt.tz_localize("Asia/Kolkata")
    return rows.assign(ordered_at=[int(moment.timestamp()) for moment in moments])


FORMS = {
    "Clean.csv": csv,
    "Semicolons.csv": lambda rows: csv(times(rows, "%d.%m.%Y %H:%M"), sep=";", decimal=","),
    "Windows.csv": lambda rows: csv(rows.assign(note="café"), lineterminator="\r\n").encode("cp1252"),
    "Marked.tsv": lambda rows: csv(rows.rename(columns=str.upper), sep="\t").encode("utf-8-sig"),
    "Titled.csv": lambda rows: "Orders\n\n" + csv(times(rows, " %d %b %Y %I:%M %p ")).replace("\n", "\n\n"),
    "Epoch.csv.gz": lambda rows: gzip.compress(csv(epoch(rows)).encode()),
    "Array.jsonl": lambda rows: rows.to_json(orient="records", indent=2),
    "Twice.csv": lambda rows: csv(pd.concat([rows, rows])),
    "Items.parquet": lambda rows: rows.merge(pd.DataFrame({"item": ["dal", "rice"]}), how="cross").to_parquet(),
}


def test_each_form_of_the_same_orders_gives_the_same_feed(tmp_path):
    cities, first = [name.partition(".")[0] for name in FORMS], Shop(tmp_path, days=9, daily=25)
    shop = Shop(tmp_path, cities=cities, days=0)
    orders = pd.DataFrame(first["orders"])
    split_by_city(
        shop,
        {
            name: form(orders.replace("Puri", city, regex=True))
            for city, (name, form) in zip(cities, FORMS.items(), strict=True)
        },
    )
    result = shop.run(write=False)
    assert result.code == 0, result.err
    stored = pd.DataFrame(shop.stored("orders"))
    found = {
        city: (
            stored[stored.city == city].sort_values("order_id").to_json(orient="values", date_format="iso"),
            shop.ready_list(city=city)["restaurant_ids"],
        )
        for city in cities
    }
    assert len(stored) == len(cities) * len(orders)
    assert {str(found[city]).replace(city, "") for city in cities} == {str(found["Clean"]).replace("Clean", "")}


def test_what_is_ambiguous_is_all_listed_at_once_and_each_setting_settles_it(tmp_path):
    shop = Shop(tmp_path, days=0)
    for row in shop["restaurants"]:
        row["price"] = "1.500"
    shop.restaurant("Puri-3")["opening_hours"] = "ask us"
    shop.order("Puri-0", "03/04/2027 13:00", "9.91E+15")
    shop.order("Puri-0", "03/03/2027 13:00", "u", status="lost")
    shop["users"] = [{"person": "u"}]
    result = cli("check", "--input", shop.write().input)
    assert result.code == 3
    for message in (
        "row 2: 1.500 could have a decimal point or a mark for thousands, and the other amounts do not settle it. Set "
        'decimal_mark = "." or "," under [tables.restaurants]',
        "orders.csv, row 2: 03/04/2027 13:00 could have its day or its month first",
        "orders.csv, row 2: user_id looks like 9.91E+15",
        "[tables.orders.values.user_id]",
        "users.csv has no column user_id",
    ):
        assert message in result.err
    assert "restaurants.csv, row 5: opening_hours" in result.out
    assert "orders.csv, row 3: status is not cancelled or delivered" in result.out

    shop["cities"][0]["launch_date"] = DAY
    shop.settings += """
        [tables.restaurants]
        decimal_mark = ","
        [tables.users]
        columns = { user_id = "person" }
        [tables.orders]
        date_order = "month-first"
        values = { user_id = { "9.91E+15" = "9912345678901234" }, status = { lost = "cancelled" } }
    """
    shop.publish()
    assert {row["price"] for row in shop.stored("restaurants")} == {1500}
    assert sorted((row["local_at"].day, row["user_id"], row["status"]) for row in shop.stored("orders")) == [
        (3, "u", "cancelled"),
        (4, "9912345678901234", "delivered"),
    ]


LISTINGS = [
    ("007", "ଡାଲମା ଘର", "11am to 3pm,630pm to 11pm(Mon-Sun)"),
    ("7", "مطعم مسقط", "18:00-02:00"),
    ("9007199254740993", "Chai Stop", "24 Hours"),
    ("9007199254740992", "Sunday Idli", "Mon-Sat 12:00-22:00, Sun 07:00-11:00"),
    ("8", "Cut Off", "11am to 3pm,6pm to ..."),
]


def test_scraped_listings_need_only_the_draft_and_a_calendar_row(tmp_path):
    shop = Shop(tmp_path, cities=())
    rows = pd.DataFrame(
        {"TITLE": name, "STYLE": "Cafe", "CUISNE": "Odia,Chinese", "TOWN": "Puri", "LOCALITY": "NA"}
        | {"COST FOR TWO": "Rs. 1,200", "LINK": link, "TIMINGS": hours, "OWNER NAME": "Someone"}
        for link, name, hours in LISTINGS
    )
    for page, part in {1: rows, 2: rows[:1], 11: rows[:0]}.items():
        put(shop, f"page{page}_places.csv", csv(part, sep="|"))
    drafted = cli("init", "--from", shop.input)
    assert drafted.code == 0, drafted.err
    assert "fill in each timezone" in drafted.err
    assert tomllib.loads((shop.input / "firstbite.toml").read_text())["tables"]["restaurants"] == {
        "file": "page*_places.csv",
        "columns": {"restaurant_id": "LINK", "city": "TOWN", "name": "TITLE", "area": "LOCALITY", "cuisines": "CUISNE"}
        | {"price": "COST FOR TWO", "opening_hours": "TIMINGS"},
    }
    assert cli("init", "--from", shop.input).code == 2
    calendar = (shop.input / "cities.csv").read_text()
    put(shop, "cities.csv", calendar.replace("Puri,,", "Puri,Asia/Kolkata,2099-01-01"))
    assert cli("check", "--input", shop.input).code == 0

    put(shop, "cities.csv", calendar.replace("Puri,,", f"Puri,Asia/Kolkata,{DAY + timedelta(1)}"))
    result = shop.run(write=False)
    assert result.code == 0, result.err
    assert "page1_places.csv, row 6: opening_hours" in result.err
    assert {(row["restaurant_id"], row["name"], row["area"], row["price"]) for row in shop.stored("restaurants")} == {
        (link, name, "NA", 1200) for link, name, _ in LISTINGS
    }
    always = {"9007199254740993", "8"}
    for at, others in {"21T08:00": {"9007199254740992"}, "22T08:00": set(), "22T01:00": {"7"}}.items():
        feed = shop.client().feed(request(at=f"2027-03-{at}:00+05:30", area="NA"))
        assert set(ids(feed)) == always | others


def test_a_back_office_export_is_drafted_and_left_untouched(shop, tmp_path):
    exports, orders = tmp_path / "Puri", times(pd.DataFrame(shop["orders"]), "%m/%d/%Y %H:%M")
    exports.mkdir()
    theirs = {
        "order_id": "acme_order_no",
        "user_id": "CustomerId",
        "restaurant_id": "store_id",
        "ordered_at": "created",
    }
    orders = orders.rename(columns=theirs).assign(status="Completed", driver_rating=5, delivered_time="3/1/2027 9:00")
    orders.loc[:1, "status"] = "Refunded", "On hold"
    orders.to_csv(exports / "dump.csv")
    stores = pd.DataFrame(shop["restaurants"])[["restaurant_id", "name", "cuisines"]]
    stores.set_axis(["id", "store_name", "tags"], axis=1).assign(city_id=1).to_excel(
        exports / "stores.xlsx", startrow=2
    )
    (exports / "drivers.csv").write_text("id,phone\n1,555\n")

    result = cli("init", shop.input, "--from", exports)
    assert "drivers.csv looks like none of the tables" in result.err
    assert sorted(path.name for path in exports.iterdir()) == ["drivers.csv", "dump.csv", "stores.xlsx"]
    tables = tomllib.loads((shop.input / "firstbite.toml").read_text())["tables"]
    assert tables["orders"]["columns"] == theirs
    assert tables["orders"]["values"] == {"status": {"Completed": "delivered", "Refunded": "cancelled"}}
    assert tables["restaurants"]["constants"] == {"city": "Puri"}
    put(shop, "cities.csv", csv(pd.DataFrame(shop["cities"])))
    out = cli("check", "--input", shop.input).out
    assert "restaurants: 12 rows = 12 kept" in out
    assert f"{len(orders) - 1:,} kept + 0 duplicates + 1 set aside\n  set aside: ../Puri/dump.csv, row 3: status" in out
    assert cli("init", "--from", tmp_path / "nothing").code == 2
    assert cli("init").code == 2


@pytest.mark.system
def test_a_draft_lets_a_second_file_join_one_that_has_the_tables_own_name(shop):
    shop["starter_lists"] = [{"city": "Puri", "rank": 1, "meal": "lunch", "cuisine": "Odia"}]
    (shop.write().input / "firstbite.toml").unlink()
    assert cli("init", "--from", shop.input).code == 0
    (shop.input / "starter_lists.tsv").write_text("city\tcuisine\nPuri\tPizza\n")
    assert "starter_lists: 2 rows" in cli("check", "--input", shop.input).out


def test_a_second_copy_a_late_order_and_a_later_cancellation_equal_a_clean_rebuild(live, tmp_path):
    clean = Shop(tmp_path / "clean")
    before = csv(frame(live, "Puri"))
    split_by_city(live, {"1.csv": before})
    assert live.run(write=False).code == 0
    late = clean.order("Puri-4", f"{DAY - timedelta(5)}T12:00:00", "late")
    clean["orders"][0] |= {"status": "cancelled", "updated_at": f"{DAY} 09:00"}
    clean.publish()
    put(live, "orders/1 (copy).csv", before)
    put(live, "orders/2.jsonl", "\n".join(map(json.dumps, [late, clean["orders"][0]])))
    assert live.run(write=False).code == 0
    assert live.stored("orders") == clean.stored("orders")
    assert live.status()["release_id"] == clean.status()["release_id"]


def is_new(rows):
    return rows.ordered_at >= str(DAY)


LIES = {
    "Header": (lambda rows: csv(rows[:0]), "[orders.empty]"),
    "Quarter": (lambda rows: csv(rows[~is_new(rows) | (rows.index % 4 == 0)]), "every part of the export arrived"),
    "Gzip": (lambda rows: csv(rows), "Gzip.csv.gz is cut off"),
    "Noon": (lambda rows: csv(rows[rows.ordered_at < f"{DAY}T14"]), "no orders after 14:00"),
    "Yesterday": (lambda rows: csv(rows[~is_new(rows)]), "[orders.stale]"),
    "Word": (lambda rows: csv(rows.assign(status=is_new(rows).map({True: "done", False: ""}))), "were set aside"),
    "Paise": (csv, "[release.prices]"),
    "Holiday": (lambda rows: csv(rows[~is_new(rows)]), None),
    "Sound": (csv, None),
}


@pytest.mark.system
def test_an_export_that_lies_blocks_its_own_city_with_the_reason(tmp_path):
    shop = Shop(tmp_path, cities=list(LIES), days=10, daily=80)
    shop.settings += f"[cities.Holiday]\nclosed_days = [{DAY}]"
    shop.publish(day=EVE)
    for row in shop["restaurants"]:
        row["price"] *= 100 if row["city"] == "Paise" else 1
    files = {f"{city}.csv.gz": gzip.compress(lie(frame(shop, city)).encode()) for city, (lie, _) in LIES.items()}
    split_by_city(shop, files | {"Gzip.csv.gz": files["Gzip.csv.gz"][:-200]})
    result = shop.run(write=False)
    assert result.code == 3
    for city, (_, reason) in LIES.items():
        assert shop.status(city)["date"] == str(EVE if reason else DAY), city
        assert not reason or any(
            line.startswith(f"Error: {city}:") and reason in line for line in result.err.splitlines()
        )
    result = cli("check", "--input", shop.input)
    assert "Gzip would be blocked" in result.out

    # A file whose name gives no city may hold any city's orders.
    (shop.input / "orders" / "Gzip.csv.gz").rename(shop.input / "orders" / "part-3.csv.gz")
    result = shop.run("--city", "Sound", write=False)
    assert (result.code, "part-3.csv.gz is cut off" in result.err) == (3, True)


@pytest.fixture(scope="module")
def scraped(tmp_path_factory):
    """The lists' shares before and after a scraper's 50,000 views, and what the second run said."""
    shop = Shop(tmp_path_factory.mktemp("scraped"))
    for row in shop["orders"]:
        for n in range(3):
            shop.view(f"Puri-{(int(row['restaurant_id'][5:]) + 2 * n) % 12}", row["ordered_at"], row["user_id"], n + 1)
    shop.publish()
    before = shop.shares()
    for n in range(50_000):
        shop.view(f"Puri-{n % 12}", f"{DAY} 13:00", "scraper", position=n % 12 + 1, request=f"s{n // 12}")
    said = shop.publish().err
    return before, shop.shares(), said


@pytest.mark.system
def test_a_scraper_is_flagged(scraped):
    assert "1 account(s) did far more" in scraped[2]


@pytest.mark.system
def test_a_scraper_barely_moves_a_list(scraped):
    before, after, _ = scraped
    assert after == pytest.approx(before, abs=0.005)


def test_an_account_with_500_orders_counts_as_one_in_a_posterior(tmp_path):
    shop = Shop(tmp_path, cities=())
    shop.add_city("Puri", DAY, restaurants=3)
    shop.settings += "[exploration]\nfloor_views = 0"
    for n, restaurant in product(range(150), range(3)):
        shop.view(f"Puri-{restaurant}", f"{DAY} 13:00", f"u{n}")
        if n < (15 if restaurant == 0 else 5):
            shop.order(f"Puri-{restaurant}", f"{DAY} 13:10", f"u{n}")
    for n in range(500):
        shop.view("Puri-1", f"{DAY} 13:00", "runaway", request=f"r{n}")
        shop.order("Puri-1", f"{DAY} 13:10", "runaway", request_id=f"r{n}")
    assert "1 account(s) did far more" in shop.publish().err
    weights = {name: one.weight for name, one in shop.client().release("Puri").explorer.newcomers.items()}
    assert weights["Puri-0"] > 5 * weights["Puri-1"]
    assert weights["Puri-1"] < weights["Puri-2"] + 0.02


def test_no_name_or_phone_reaches_the_store_even_from_a_shifted_row(shop):
    at = f"{DAY} 12:00"
    rows = [
        "order_id,customer,user_id,restaurant_id,ordered_at,area,phone",
        f"sound,secret-name,u,Puri-0,{at},North,secret-phone",
        f"comma,secret-surname,secret-name,u,Puri-0,{at},North,secret-phone",
        f"no-area,secret-name,u,Puri-0,{at},secret-phone",
        "few,secret-name,secret-phone,secret-lane",
        f"swapped,u,secret-name,Puri-0,9000000000 secret,secret-phone,{at}",
    ]
    nested = {"order_id": "j", "user_id": "u", "restaurant_id": "Puri-0", "ordered_at": at, "area": {"to": "secret"}}
    shop["users"] = [{"user_id": "secret-name", "diet": "secret-phone"}, *({"user_id": n} for n in range(9))]
    split_by_city(shop, {"a.csv": csv(frame(shop, "Puri")), "b.csv": "\n".join(rows), "c.jsonl": json.dumps(nested)})
    result = shop.run(write=False)
    assert result.code == 0, result.err
    assert "b.csv, row 4: the row has fewer cells" in result.err
    assert shop.last_run()["tables"]["orders"]["set_aside"] == 4
    assert {"sound", "no-area"} <= {row["order_id"] for row in shop.stored("orders")}
    assert any(shop.store.glob("private/lake/_index/*"))
    for path in (path for path in shop.store.rglob("*") if path.is_file()):
        assert "secret" not in everything_in(path), path


def everything_in(path):
    """Of a Parquet file, also the values that are in a dictionary but in no row."""
    if not path.read_bytes().startswith(b"PAR1"):
        return str(path.read_bytes())
    rows = pq.ParquetFile(path, read_dictionary=range(pq.read_metadata(path).num_columns)).read()
    return str([getattr(chunk, "dictionary", chunk).to_pylist() for column in rows.columns for chunk in column.chunks])


def test_a_draft_takes_every_citys_files_and_tells_ids_from_names(tmp_path):
    shop = Shop(tmp_path, cities=())
    header = "Restaurant,ID,City,main_cuisine,Area Name,Brand,Votes,Avg rating,Enabled\n"
    for folder, cities in {"east": ["Puri"] * 6_000 + ["Konark"], "west": ["Surat"]}.items():
        rows = (f"Cafe {n},{folder}{n},{city},Odia,Beach,Cafe,1.2K,4.1/5,true\n" for n, city in enumerate(cities))
        put(shop, f"{folder}/{folder}.csv", header + "".join(rows))
    put(shop, "dishes.tsv", "id\tname\tis_veg\tprice\n1\tDalma\t1\t90\n")
    put(shop, "sales.tsv", "order_id\trestaurant_id\torder_time\n1\teast1\t2027-03-01 12:00\n")
    result = cli("init", "--from", shop.input)
    assert "No column of sales.tsv fits user_id, so all its orders are guests'" in result.err
    assert "dishes.tsv looks like menu_items, but is left out: no column fits restaurant_id" in result.err
    assert tomllib.loads((shop.input / "firstbite.toml").read_text())["tables"]["restaurants"] == {
        "file": "*/*.csv",
        "columns": {"restaurant_id": "ID", "name": "Restaurant", "area": "Area Name", "cuisines": "main_cuisine"}
        | {"chain": "Brand", "rating": "Avg rating", "rating_count": "Votes", "active": "Enabled"},
    }
    assert list(pd.read_csv(shop.input / "cities.csv").city) == ["Konark", "Puri", "Surat"]
