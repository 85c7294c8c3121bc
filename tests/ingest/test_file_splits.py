"""However a file is cut into splits, and whatever the cache holds, the tables are the same."""

import csv
import hashlib
import io
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firstbite.config import Settings, TableMapping
from firstbite.engines.duck import DuckEngine
from firstbite.errors import NotReadyError
from firstbite.ingest import file_splits, text_files
from firstbite.ingest.files import find_files, input_fingerprint
from firstbite.ingest.header import Header
from firstbite.ingest.load import load_input
from firstbite.ingest.tables import CITIES, ORDERS
from firstbite.store.folder import Folder
from shop import DAY, Shop


class Watched(Folder):
    def __init__(self, root):
        super().__init__(root)
        self.opened, self.walked = set(), set()

    def open(self, path):
        self.opened.add(path)
        return super().open(path)

    def walk(self, path):
        self.walked.add(path)
        return super().walk(path)


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path, days=2)
    shop["users"] = [{"user_id": "gone", "diet": "veg"}, {"user_id": "u", "diet": "veg"}]
    shop.order("Puri-0", f"{DAY} 12:00", "gone")
    for n in range(60):  # Each card is seen three times, in rows far apart and close together.
        shop.view(f"Puri-{n % 2}", f"{DAY} 11:{59 - n:02d}", "gone" if n % 20 < 4 else "u", request=f"q{n % 20 // 4}")
    return shop.write()


REFERENCE_TABLES = {"cities.csv", "restaurants.csv", "users.csv"}  # They are read whole each night.


def load(shop, source=None, cached=True, settings=None, **options):
    settings = settings or Settings()
    with DuckEngine(DAY, settings) as engine:
        store = Folder(shop.store) if cached else None
        counts, _ = load_input(engine, source or Folder(shop.input), settings, DAY, store=store, **options)
        return {table: engine.rows(f"SELECT * FROM {table} ORDER BY ALL") for table in counts}


def parsed(shop, **options):
    source = Watched(shop.input)
    load(shop, source, **options)
    return source.opened - REFERENCE_TABLES


def test_a_night_parses_only_the_logs_files_that_changed_or_whose_days_did(shop):
    assert parsed(shop) == {"orders.csv", "impressions.csv"}
    assert parsed(shop) == set()
    orders = shop.input / "orders.csv"
    orders.write_text(orders.read_text().replace("North", "South"))
    assert parsed(shop) == {"orders.csv"}
    assert {row["area"] for row in load(shop)["orders"]} == {"South"}
    mapped = Settings.model_validate({"tables": {"impressions": {"constants": {"arm": "a"}}}})
    assert parsed(shop, settings=mapped) == {"impressions.csv"}


def test_a_new_file_never_changes_how_the_others_are_read(shop):
    (shop.input / "users.csv").write_text("user_id\n7.0\n")
    assert [row["user_id"] for row in load(shop)["users"]] == ["7"]
    (shop.input / "users.tsv").write_text("user_id\n7.1\n")
    assert [row["user_id"] for row in load(shop)["users"]] == ["7", "7.1"]


@pytest.mark.system
def test_racing_runs_agree(shop):
    with ThreadPoolExecutor() as threads:
        assert list(threads.map(load, [shop] * 3)) == [load(shop, cached=False)] * 3


def test_a_file_that_changes_while_it_is_read_is_not_kept(shop):
    class Changing(Folder):
        def open(self, path):
            if path == "users.csv":
                (self.path / path).write_text("user_id\nnew\n")
            return super().open(path)

    class Unchanged(Folder):
        def walk(self, path):
            return stamps if path == "users.csv" else super().walk(path)

    before, stamps = (shop.input / "users.csv").read_bytes(), Folder(shop.input).walk("users.csv")
    with pytest.raises(NotReadyError, match=r"users\.csv changed while it was read"):
        load(shop, Changing(shop.input))
    (shop.input / "users.csv").write_bytes(before)
    assert [row["user_id"] for row in load(shop, Unchanged(shop.input))["users"]] == ["gone", "u"]


def test_a_forgotten_user_is_in_no_table_and_no_new_entry(shop):
    tables = load(shop, forgotten=frozenset([hashlib.sha256(b"gone").hexdigest()]))
    assert [len(tables[name]) for name in ("users", "orders", "impressions")] == [1, len(shop["orders"]) - 1, 8]
    for path in shop.store.glob("private/lake/*/*.*"):
        data = path.read_bytes()
        assert "gone" not in str(pd.read_parquet(path).to_dict() if data.startswith(b"PAR1") else data)
    assert "gone" in str(load(shop, cached=False)["users"])


def test_a_parquet_file_in_many_file_splits_gives_the_same_rows(shop):
    whole = load(shop, cached=False)
    assert [row["local_at"].minute for row in whole["impressions"] if row["request_id"] == "q0"] == [17, 16]
    (shop.input / "impressions.csv").unlink()
    pd.DataFrame(shop["impressions"]).to_parquet(shop.input / "impressions.parquet", row_group_size=7)
    with patch.object(file_splits, "PIECE_BYTES", 700):
        assert load(shop) == whole


CELLS = st.text('ab ,"\n\ufeff', max_size=6)


@given(st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=12), st.integers(60, 90), st.sampled_from(["\n", "\r\n"]))
def test_blocks_may_end_anywhere(rows, block, line_end):
    text = io.StringIO()
    csv.writer(text, lineterminator=line_end).writerows([("city", "timezone", "launch_date"), *rows])
    with patch.object(text_files, "BLOCK", block):
        stream = io.StringIO(text.getvalue(), newline=None)
        parts = list(text_files.read_separated(stream, Header("cities.csv", CITIES, TableMapping())))
    found = [
        (line, cells)
        for part in parts
        for line, cells in zip(
            part.lines, zip(*(one.to_pylist() for one in part.columns.values()), strict=True), strict=True
        )
    ]
    assert found == list(enumerate(rows, 2))


def test_only_a_tables_own_folders_are_walked_and_the_fingerprint_reads_no_file(shop):
    for name in ("store/private/lake/orders/a.parquet", "sales/2027/a.csv", "sales/_temporary/a.csv", "sales/a.txt"):
        Folder(shop.input).write(name, b"")
    source, settings = Watched(shop.input), Settings()
    first = input_fingerprint(source, settings)
    assert not source.opened
    assert source.walked == {f"{table}.csv" for table in shop.tables}
    Folder(shop.input).write("store/other", b"")
    assert input_fingerprint(source, settings) == first
    Folder(shop.input).write("actions/1.csv", b"")
    assert input_fingerprint(source, settings) != first
    for pattern, found in {"sales/2027": "2027/a.csv", "sa*/2*": "2027/a.csv", "sales/**/*.txt": "a.txt"}.items():
        assert list(find_files(source, ORDERS, TableMapping(file=pattern))) == [f"sales/{found}"]
