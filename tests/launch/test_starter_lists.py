from datetime import timedelta

import openpyxl
import pytest

from shop import DAY, Shop, cli, request

pytestmark = pytest.mark.slow

LAUNCH = DAY + timedelta(1)


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path, cities=())
    shop.add_city("Puri", LAUNCH, restaurants=24)
    shop.restaurant("Puri-7")["menu_text"] = "Dalma, pakhala bhata, ଛେନାପୋଡ଼"
    shop.restaurant("Puri-9").update(name="Sahid Sweets", area="Sahid Nagar")
    shop.restaurant("Puri-20")["name"] = shop.restaurant("Puri-21")["name"] = "Dosa Plaza"
    return shop


def sheet(shop, *rows):
    shop["starter_lists"] = [{"city": "Puri"} | row for row in rows]


def starters(shop, **fields):
    items = shop.client().feed(request(**fields), explore=False)["items"]
    return [item["restaurant_id"] for item in items if item["source"] == "starter"]


def test_every_kind_of_row_leads_the_first_feed_and_the_ready_made_list(shop):
    sheet(
        shop,
        {"rank": 3, "dish": "Pakhaala", "meal": "Lunch"},
        {"rank": 1, "restaurant": "Puri-23", "area": "north"},
        {"rank": 2, "restaurant": "sahid sweets"},
        {"rank": 4, "cuisine": "pizza", "max_price": "Rs 160"},
        {"rank": 1, "restaurant": "Puri-5", "from": LAUNCH + timedelta(3), "until": LAUNCH + timedelta(4)},
        {"rank": 5},
    )
    shop.publish()
    expected = ["Puri-23", "Puri-9", "Puri-7", "Puri-1"]
    assert shop.feed()[:4] == starters(shop) == expected
    assert shop.ready_list()["restaurant_ids"][:4] == shop.ready_list()["starters"] == expected
    assert starters(shop, area="South", at=f"{LAUNCH}T20:00") == ["Puri-9", "Puri-1"]
    assert starters(shop, diet="veg") == shop.ready_list(diet="veg")["starters"] == expected[1:]
    assert ["Puri-5" in starters(shop, at=f"{LAUNCH + timedelta(n)}T13:00") for n in (2, 3, 4, 5)] == [
        False,
        True,
        True,
        False,
    ]
    assert [bool(starters(shop, at=f"{LAUNCH + timedelta(n)}T13:00")) for n in (41, 42)] == [True, False]


def test_they_fade_where_orders_come_and_warn_before_retiring_where_none_do(shop):
    sheet(shop, {"restaurant": "Puri-23"})
    for n in range(38 * 60):
        shop.order(f"Puri-{n % 2 * 2}", f"{LAUNCH + timedelta(n // 60)} 13:00", f"u{n}")
    day = LAUNCH + timedelta(37)
    result = shop.publish(day=day)
    assert shop.feed(at=f"{day}T13:00")[0] in ("Puri-0", "Puri-2")
    assert shop.feed(at=f"{day}T13:00", area="South")[0] == "Puri-23"
    assert "retire after this week" in result.err
    assert "South at lunch" in result.err
    assert "North at lunch" not in result.err


def test_each_mistake_is_reported_by_row_with_the_nearest_match(shop):
    rows = {
        "Saheed Nagar: did you mean Sahid Nagar?": {"area": "Saheed Nagar", "cuisine": "Odia"},
        "diner: did you mean dinner?": {"meal": "diner", "cuisine": "Odia"},
        "Sahid Sweet: did you mean Sahid Sweets?": {"restaurant": "Sahid Sweet"},
        "Dosa Plaza fits Puri-20 in North and Puri-21 in South. Which one?": {
            "restaurant": "Dosa Plaza",
            "area": "North",
        },
        "Biriyani: did you mean Biryani?": {"cuisine": "Biriyani"},
        "sushi: there is no such dish here": {"dish": "sushi"},
        "No restaurant fits max_price 20": {"max_price": 20},
        "rank is not a whole number": {"rank": "first", "cuisine": "Odia"},
        "It ends on 2027-03-01, before it starts": {"cuisine": "Odia", "from": "2027-04-01", "until": "2027-03-01"},
        "city is not in the cities table. Did you mean Puri?": {"city": "Pury", "cuisine": "Odia"},
    }
    sheet(shop, *rows.values())
    result = shop.check()
    assert result.code == 3
    for line, message in enumerate(rows, start=2):
        assert f"Puri: starter_lists.csv, row {line}: {message}" in result.out


def test_a_faulty_sheet_leaves_the_last_good_lists_in_force(shop):
    sheet(shop, {"restaurant": "Puri-23"})
    shop.publish()
    sheet(shop, {"restaurant": "Puri-22"}, {"restaurant": "nowhere"})
    assert "the last good lists stay in force" in shop.publish().err
    assert starters(shop) == ["Puri-23"]
    assert "nowhere" in shop.status()["problems"][0]
    shop["starter_lists"] = [{"town": "Puri", "restaurant": "Puri-22"}]
    assert "has no column city" in shop.publish().err
    assert starters(shop) == ["Puri-23"]
    shop["starter_lists"] = []
    shop.publish()
    assert starters(shop) == []


def test_the_template_is_filled_in_with_merged_cells_and_read_back(shop):
    shop.restaurant("Puri-3").update(name="=HYPERLINK(1)", area="=cmd")
    path = shop.write().input / "starter_lists.xlsx"
    arguments = "starter-template", "--input", shop.input, "--city", "puri", "--out"
    assert cli(*arguments, path).code == 0
    assert cli(*arguments, path).code == 2
    book = openpyxl.load_workbook(path)
    assert not [cell for page in book for row in page for cell in row if cell.data_type == "f"]
    first = next(row[0].row for row in book.active if [cell.value for cell in row[1:3]] == ["North", "lunch"])
    book.active[f"E{first}"], book.active[f"E{first + 1}"] = "Puri-23", "Sahid Sweets"
    book.active.merge_cells(f"B{first}:B{first + 2}")
    book.save(path)
    shop.publish()
    assert (starters(shop), starters(shop, area="South")) == (["Puri-23", "Puri-9"], [])

    assert cli(*arguments, path.with_name("other.csv")).code == 0
    assert ",'=cmd," in path.with_name("other.csv").read_text()
