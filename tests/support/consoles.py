"""Ways for a test to use the console: in this process over HTTP, or as the real command."""

import html
import re
import subprocess
from contextlib import contextmanager
from functools import partial

from fastapi.testclient import TestClient

from firstbite.cli.inputs import open_input
from firstbite.console.access import Access
from firstbite.console.app import create_app
from firstbite.console.backend import Backend
from firstbite.console.state import read_secret
from firstbite.store.locations import open_files
from servers import BIN

PASSWORD = "a password for tests"
CITY_PAGES = (
    "/city",
    "/starters",
    "/check",
    "/preview",
    "/restaurants",
    "/reports",
    "/releases",
    "/rebuild",
    "/history",
)


def make_app(source, store, **access):
    files = open_files(store)
    backend = Backend(partial(open_input, source, None), files, [f"--input={source}", f"--store={store}"])
    return create_app(backend, Access(read_secret(files), **{"chosen_password": PASSWORD} | access))


class Person:
    """Has their own cookies, and sends each form's token as a browser would."""

    def __init__(self, app, name="planner", city="Puri"):
        self.app, self.city, self.http = app, city, TestClient(app, "http://localhost")
        self.token = field(self.http.get("/sign-in"), "token")
        self.token = field(self.post("/sign-in", name=name, password=PASSWORD, next="/sign-in"), "token")

    def get(self, path, **query):
        return self.http.get(path, params={"city": self.city} | query)

    def post(self, path, query=(), files=None, **fields):
        query = {"city": self.city, **dict(query)}
        return self.http.post(path, params=query, data={"token": self.token} | fields, files=files)

    def read(self, path, **query):
        page = self.get(path, **query)
        assert page.status_code == 200, text(page)
        return text(page)

    def starter_keys(self):
        return re.findall(r"edit=([0-9a-f]{12})", self.get("/starters").text)

    def upload(self, name, data):
        return self.post("/starters/upload", files={"sheet": (name, data)})

    def apply(self, review):
        assert review.status_code == 200, text(review)
        return self.post("/starters/apply", changes=field(review, "changes"))


def field(page, name):
    return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', page.text)[1])


def text(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.text)).split())


@contextmanager
def running_console(source, store, port=0):
    """Yields the address that the command prints."""
    command = [BIN / "firstbite", "console", "--input", source, "--store", store, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()
