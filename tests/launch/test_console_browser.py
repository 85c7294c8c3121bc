"""The console in Chromium, at the widths of a phone and a desktop."""

import os
import re
import time
from contextlib import contextmanager
from datetime import timedelta
from urllib.parse import urlsplit

import openpyxl
import pytest
from playwright.sync_api import expect, sync_playwright

from consoles import CITY_PAGES, running_console
from servers import free_port, require
from shop import DAY, Shop

pytestmark = pytest.mark.slow

PHONE, DESKTOP = 360, 1280
LAUNCH = DAY - timedelta(1)
A_JOB = 300_000  # Milliseconds.
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_FLAWS = """() => [
  ...(document.documentElement.scrollWidth > innerWidth ? ["wider than the window"] : []),
  ...(document.querySelectorAll("h1").length == 1 ? [] : ["not one heading"]),
  ...[...document.querySelectorAll("input:not([type=hidden]), select")]
    .filter(field => !field.labels.length).map(field => field.name),
]"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium"), args=_QUIET)


class Window:
    """Acts by the words on the screen, and checks every page that it reaches."""

    def __init__(self, page):
        self.page = page

    def click(self, name):
        self.page.get_by_role("link", name=name, exact=True).or_(
            self.page.get_by_role("button", name=name, exact=True)
        ).last.click()
        self.page.wait_for_load_state()

    def fill(self, label, value):
        self.page.get_by_label(label).last.fill(str(value))

    def see(self, words, timeout=30_000):
        expect(self.page.locator("main")).to_contain_text(words, timeout=timeout)
        self.page.wait_for_load_state()
        assert self.page.evaluate(_FLAWS) == [], self.page.url
        if folder := os.environ.get("FIRSTBITE_SCREENSHOTS"):
            name = (
                f"{self.page.viewport_size['width']}-{time.time_ns()}-{urlsplit(self.page.url).path.replace('/', '')}"
            )
            self.page.screenshot(path=f"{folder}/{name}.png", full_page=True)

    def start(self, button):
        """The tests' days may be ahead of the clock, and then the console asks first."""
        self.click(button)
        if self.page.get_by_label("Run it all the same").count():
            self.page.get_by_label("Run it all the same").check()
            self.click(button)

    def feed(self):
        return self.page.locator("#feed li a").all_inner_texts()


@contextmanager
def signed_in(browser, address, width):
    origin, foreign, errors = address.partition("/sign-in")[0], [], []
    with browser.new_context(viewport={"width": width, "height": 800}, base_url=origin) as context:
        context.route(
            lambda url: not url.startswith(origin), lambda route: (foreign.append(route.request.url), route.abort())
        )
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        page.goto(address)
        window = Window(page)
        window.see("Your link has filled it in")
        page.get_by_label("Your name").press_sequentially("planner")
        page.keyboard.press("Enter")
        window.see("Cities")
        yield window
    assert (foreign, errors) == ([], [])


def add_starter_by_keyboard(window, typed, name):
    window.click("Add a row")
    keyboard = window.page.keyboard
    window.page.get_by_label("Restaurant", exact=True).focus()
    keyboard.type(typed)
    expect(window.page.locator("#matches button")).to_have_text([re.compile(name)], timeout=30_000)
    window.see(name)
    for key in "ArrowDown", "Enter", "Enter":
        keyboard.press(key)
    window.see(f"Saved {name}")


def test_every_tab_fits_and_a_row_can_be_added_by_keyboard(live, browser):
    with running_console(live.input, live.store) as address, signed_in(browser, address, PHONE) as window:
        assert address.startswith("http://127.0.0.1:")
        for path in CITY_PAGES:
            assert window.page.goto(f"{path}?city=Puri").ok
            window.see(re.compile(r"\w"))
        window.click("Starter lists")
        add_starter_by_keyboard(window, "chinese 11", "Chinese House 11")
    assert "Chinese House 11" in (live.input / "starter_lists.csv").read_text()


def plan_the_launch(window):
    window.click("Add a city")
    window.fill("City", "Konark")
    window.fill("Launch date", LAUNCH - timedelta(7))
    window.see("Add a city")
    window.click("See the plan")
    window.see("Nothing is saved yet")
    window.click("Save to the calendar")
    window.see("It has no restaurants yet")
    window.click("Move the launch date")
    window.fill("Launch date", LAUNCH)
    window.click("See the plan")
    window.see("7 days later")
    window.click("Save to the calendar")
    window.see("Moved the launch")


def export_the_city(shop):
    """The data team's part. It leaves the launch team's calendar alone."""
    shop.add_city("Konark", LAUNCH)
    for day in LAUNCH, DAY:
        shop.add_day("Konark", day, 60)
    del shop.tables["cities"]
    shop.write()


def write_the_starter_lists(window, sheet):
    window.click("Starter lists")
    window.see("No rows yet")
    add_starter_by_keyboard(window, "odia 10", "Odia House 10")
    with window.page.expect_download() as download:
        window.click("Download for Excel")
    download.value.save_as(sheet)
    book = openpyxl.load_workbook(sheet)
    assert book.worksheets[0]["E2"].value == "Odia House 10"
    book.worksheets[0]["F3"] = "Biriyani"
    book.save(sheet)
    window.page.get_by_label("Upload a filled sheet").set_input_files(sheet)
    window.click("See what it changes")
    window.see("1 row to add, and 0 to remove")
    window.click("Save these changes")
    window.see("Biriyani: did you mean Biryani?")


def look_and_block(window, shop):
    window.click("See the feed")
    window.page.get_by_label("Area").select_option("North")
    window.click("Show the feed")
    window.see("Starter list")
    assert window.feed()[0] == "Odia House 10"
    window.click("Odia House 10")
    window.see("Yes: it is number 1")
    window.fill("Why", "Its kitchen is not ready")
    window.click("Block it")
    window.see("No: it is not in")
    assert "Konark-10" not in shop.feed(city="Konark")
    window.click("Restaurants")
    window.fill("Name, area, cuisine or id", "odia")
    window.click("Search")
    window.see("Blocked")
    window.click("Odia House 10")
    window.click("Unblock it")
    window.see("is no longer blocked")
    assert "Konark-10" in shop.feed(city="Konark")


def run_a_night(window, day, result):
    window.click("Rebuild")
    window.fill("The last complete day", day)
    window.start("Run the night")
    window.see(result, A_JOB)


def roll_back_and_resume(window, shop):
    window.click("Releases")
    window.page.get_by_role("link", name="What changed").first.click()
    window.see("Orders counted: from 0 to")
    window.click("Releases")
    window.fill("Why", "The lunch feed looks odd")
    window.click("Roll back to 18 March")
    window.see("New releases are on hold")
    assert shop.status("Konark")["date"] == str(LAUNCH - timedelta(1))
    window.click("Resume")
    window.see("Resumed")


@pytest.mark.system
@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_a_whole_launch_needs_no_terminal(shop, browser, width, tmp_path):
    start = shop.write().input, shop.store, free_port()
    with running_console(*start) as address, signed_in(browser, address, width) as window:
        plan_the_launch(window)
        export_the_city(shop)
        write_the_starter_lists(window, tmp_path / "sheet.xlsx")
        window.click("Launch check")
        window.click("Run the check")
        window.page.reload()
        window.see("You can close this page")

    # That console was killed with the check under way.
    with running_console(*start) as address, signed_in(browser, address, width) as window:
        window.click("Konark")
        window.click("Launch check")
        window.see("Konark is not ready yet", A_JOB)
        expect(window.page.frame_locator("iframe").locator("body")).to_contain_text("did you mean Biryani?")
        window.click("Starter lists")
        window.click("Use Biryani")
        window.see("Saved Biryani")
        window.click("Launch check")
        window.click("Run the check again")
        window.see("Konark is ready to launch", A_JOB)

        run_a_night(window, LAUNCH - timedelta(1), "is live")
        look_and_block(window, shop)
        run_a_night(window, LAUNCH, "is live")
        window.click("Read the report")
        window.see("Download the figures")
        expect(window.page.frame_locator("iframe").locator("h1")).to_contain_text("Konark")
        roll_back_and_resume(window, shop)

        window.click("Rebuild")
        window.fill("First day", LAUNCH)
        window.fill("Last day", DAY)
        window.fill("Why", "Late orders")
        window.start("Start the backfill")
        window.see("of 2 days done")
        window.see("were rebuilt", A_JOB)
        assert (shop.status("Konark")["date"], shop.status("Konark")["held"]) == (str(DAY), False)

        run_a_night(window, DAY + timedelta(2), "feeds stay as they were")
        window.click("Cities")
        window.see("The last night did not publish")
        window.click("Konark")
        window.see("Customers still get the last good release")
        window.click("History")
        for words in "Added Konark", "Uploaded starter lists", "Its kitchen is not ready", "Rolled back", "Late orders":
            expect(window.page.locator("main li", has_text=words).last).to_contain_text("planner")
        window.see("History")


@pytest.mark.system
@pytest.mark.timed
def test_with_20_000_restaurants_each_page_opens_within_a_second(tmp_path, browser):
    shop = Shop(tmp_path, cities=())
    shop.add_city("Puri", DAY - timedelta(10), restaurants=20_000)
    for back in range(10):
        shop.add_day("Puri", DAY - timedelta(back), 60)
    shop["starter_lists"] = [{"city": "Puri", "rank": n + 1, "restaurant": f"Puri-{n}"} for n in range(300)]
    for back in 2, 1, 0:
        shop.publish(day=DAY - timedelta(back))
    older = shop.status()["releases"][1]
    more = ["/", "/calendar", "/restaurant?id=Puri-19999", "/restaurants?q=odia north&page=9", f"/release?id={older}"]
    seconds = {}
    with running_console(shop.input, shop.store) as address, signed_in(browser, address, DESKTOP) as window:
        for path in [*CITY_PAGES, *more, "/starters?edit=new", "/restaurants?show=new"]:
            started = time.perf_counter()
            assert window.page.goto(f"{path}{'&' if '?' in path else '?'}city=Puri").ok
            seconds[path] = round(time.perf_counter() - started, 2)
            window.see(re.compile(r"\w"))
    print(seconds)
    assert max(seconds.values()) < 1, seconds
