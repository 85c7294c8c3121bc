"""Databases, lake tables and event streams give the rows that a file gives."""

import base64
import json
import sqlite3
import tomllib
import uuid
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import adbc_driver_postgresql.dbapi
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.utils.config import Config
from pyroaring import BitMap64

from firstbite import progress
from firstbite.config import Settings
from firstbite.engines.duck import DuckEngine
from firstbite.errors import RejectedError, UnreachableError, UsageError
from firstbite.ingest.raw import RawInput
from firstbite.ingest.tables import ACTIONS, CITIES, IMPRESSIONS, ORDERS, USERS
from firstbite.store.folder import Folder
from firstbite.store.forgotten import digest
from firstbite.store.locations import open_files
from servers import free_port, postgres
from shop import DAY, Shop, cli
from test_files import read  # noqa: F401

pytestmark = pytest.mark.slow

EVE = DAY - timedelta(1)


@pytest.fixture(scope="module")
def server():
    with postgres() as url:
        yield url.replace("+psycopg", "")


@pytest.fixture
def sql(server):
    with adbc_driver_postgresql.dbapi.connect(server, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute("DROP TABLE IF EXISTS sales")
        yield cursor


@pytest.fixture
def raw(tmp_path):
    """Reads one table with this mapping, and returns the named columns of its rows, or else raises its first fault."""
    Folder(tmp_path / "input").write("cities.csv", b"city,timezone,launch_date\nPuri,Asia/Kolkata,2027-01-01\n")

    def raw(table, shown, day=DAY, forgotten=(), **mapping):
        settings = Settings.model_validate({"tables": {table.name: mapping}})
        folders = Folder(tmp_path / "input"), Folder(tmp_path / "store")
        with DuckEngine(day, settings) as engine:
            raw.input = RawInput(
                engine, folders[0], settings, day, [CITIES, table], folders[1], frozenset(map(digest, forgotten))
            )
            for fault in (fault for faults in raw.input.faults.values() for fault in faults):
                raise fault
            raw.keys = [file_split.key for file_split in raw.input.typed(table)]
            chunks = [
                pq.read_table(pa.BufferReader(data))
                for file_split in raw.input.typed(table)
                for data in file_split.chunks()
            ]
        rows = [tuple(row[name] for name in shown.split()) for chunk in chunks for row in chunk.to_pylist()]
        return sorted(rows, key=str)

    raw.folder = tmp_path / "input"
    return raw


@pytest.fixture
def fetched(monkeypatch):
    """How many rows each query has fetched, as the run reports it."""
    counts = []
    monkeypatch.setattr(
        progress, "say", lambda line: counts.extend(int(word) for word in line.split() if word.isdigit())
    )
    return counts


def typed_orders(shop):
    rows = pd.DataFrame(shop["orders"])
    moments = pd.to_datetime(rows.ordered_at).dt.tz_localize("Asia/Kolkata").dt.tz_convert("UTC").dt.as_unit("us")
    return pa.Table.from_pandas(rows.assign(ordered_at=moments))


def catalog(folder):
    (catalog := SqlCatalog("test", uri="sqlite:///:memory:", warehouse=f"file://{folder}")).create_namespace("shop")
    return catalog


def in_postgres(shop, rows, request):
    request.getfixturevalue("sql").adbc_ingest("sales", rows.filter(pa.compute.field("user_id") != "mistake"))
    shop.settings += f'[tables.orders]\nurl = "{request.getfixturevalue("server")}"\nquery = "SELECT * FROM sales;"\n'


def in_delta(shop, rows, _):
    write_deltalake(shop.input / "orders", rows, partition_by=["area"])
    DeltaTable(shop.input / "orders").delete("user_id = 'mistake'")


def in_iceberg(shop, rows, _):
    table = catalog(shop.input).create_table("shop.orders", rows.schema, location=f"file://{shop.input}/orders")
    table.append(rows)
    table.delete("user_id = 'mistake'")


@pytest.fixture(scope="module")
def from_a_file(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("file"), days=9, daily=25)
    shop.publish()
    return shop


@pytest.mark.parametrize("put", [in_postgres, in_delta, in_iceberg])
def test_orders_give_the_same_feeds_wherever_they_live(tmp_path, from_a_file, put, request):
    shop = Shop(tmp_path, days=9, daily=25)
    for _ in range(5):
        shop.order("Puri-10", f"{DAY}T13:00:00", "mistake")
    put(shop, typed_orders(shop), request)
    regular, shop["orders"] = shop["orders"][0]["user_id"], []
    shop.publish()
    assert shop.shares() == from_a_file.shares()
    assert shop.feed(user_id=regular) == from_a_file.feed(user_id=regular)


def test_a_second_night_fetches_only_its_own_rows_and_late_updates(raw, sql, server, fetched):
    sql.execute("""CREATE TABLE sales (order_id int, user_id text, restaurant_id text, "Placed" timestamptz,
        status text, updated_at timestamp)""")

    def insert(*rows):
        for number, at in rows:
            sql.execute(f"INSERT INTO sales VALUES ({number}, 'u', 'r', '{at}+00', 'delivered', NULL)")

    mapping = {"url": server, "query": "SELECT * FROM sales -- All of them.", "columns": {"ordered_at": "placed"}}
    insert((1, f"{EVE - timedelta(30)} 12:00"), (2, f"{EVE} 08:00"), (3, f"{EVE} 15:00"), (4, "2999-01-01 00:00"))
    assert len(raw(ORDERS, "order_id", day=EVE, **mapping)) == 4
    first_keys = raw.keys
    insert((5, f"{EVE} 14:00"), (6, f"{DAY} 12:00"))  # The first was committed late.
    sql.execute(f"UPDATE sales SET status = 'cancelled', updated_at = '{DAY} 09:00' WHERE order_id = 1")
    rows = raw(ORDERS, "order_id status", **mapping)
    assert fetched == [4, 5]  # All but order 2.
    assert {("1", "cancelled"), ("2", "delivered"), ("5", "delivered"), ("6", "delivered")} <= set(rows)
    assert raw.keys[:1] == first_keys
    raw(ORDERS, "order_id", **mapping)
    keys = raw.keys
    raw(ORDERS, "order_id", **mapping)
    assert (raw.keys, fetched[-1]) == (keys, 3)
    assert raw(ORDERS, "order_id", **mapping | {"query": "SELECT * FROM sales WHERE order_id = 2"}) == [("2",)]


@pytest.mark.parametrize("write", [str, datetime.isoformat, lambda at: int(at.timestamp() * 1000)])
def test_any_adbc_driver_serves_and_a_watermark_may_be_text_or_a_number(raw, tmp_path, fetched, write):
    mapping = {"url": f"sqlite://{tmp_path}/shop.db", "query": "SELECT * FROM sales", "overlap_minutes": 30}
    with closing(sqlite3.connect(tmp_path / "shop.db", autocommit=True)) as database:
        database.execute("CREATE TABLE sales (order_id, user_id, restaurant_id, ordered_at)")
        for hours in (1, 2, 3), (4,):
            database.executemany(
                "INSERT INTO sales VALUES (?, 'u', 'r', ?)", [(n, write(datetime(2027, 3, 1, n))) for n in hours]
            )
            rows = raw(ORDERS, "order_id", **mapping)
    assert (fetched, set(rows)) == ([3, 2], {("1",), ("2",), ("3",), ("4",)})


def test_postgres_types_are_read_and_a_reference_table_loses_its_deleted_rows(raw, sql, server):
    user = uuid.UUID(int=7)
    sql.execute(
        "CREATE TABLE sales (user_id uuid, birth_year numeric(8, 2), favourite_cuisines text[], more jsonb, phone text)"
    )
    cells = """1990, '{Odia,"North Indian"}', '{"food": {"diet": "veg"}}', 'secret'"""
    sql.execute(f"INSERT INTO sales VALUES ('{user}', {cells}), ('{uuid.UUID(int=8)}', NULL, NULL, NULL, NULL)")
    mapping = {"url": server, "query": "SELECT * FROM sales", "columns": {"diet": "more.food.diet"}}
    assert len(raw(USERS, "user_id", **mapping)) == 2
    assert raw(USERS, "user_id", forgotten=[str(user)], **mapping) == [(str(uuid.UUID(int=8)),)]
    sql.execute("DELETE FROM sales WHERE phone IS NULL")
    assert raw(USERS, "user_id birth_year favourite_cuisines diet", **mapping) == [
        (str(user), 1990, "Odia,North Indian", "veg")
    ]
    assert not any(
        "secret" in str(pq.read_table(path).to_pylist()) for path in raw.folder.parent.rglob("landed/*/*.parquet")
    )


@pytest.mark.parametrize(
    ("url", "query", "code", "message"),
    [
        ("postgresql://airflow:${SECRET}@127.0.0.1:{closed}/postgres", "SELECT 1", 4, "does not answer"),
        (
            "postgresql://airflow:${SECRET}@127.0.0.1:{port}/postgres",
            "SELECT * FROM nothing",
            2,
            '"nothing" does not exist',
        ),
        (
            "postgresql://airflow:${SECRET}@127.0.0.1:{port}/postgres",
            "SELECT pg_terminate_backend(pg_backend_pid()) AS order_id, 1 AS user_id, 1 restaurant_id, 1 ordered_at",
            4,
            "does not answer",
        ),
        (
            "postgresql://airflow:${SECRET}@127.0.0.1:{port}/postgres",
            "SELECT 1 AS order_id",
            2,
            "has no column user_id",
        ),
        ("postgresql://nobody:${SECRET}@127.0.0.1:{port}/postgres", "SELECT 1", 2, "refused the connection"),
        ("postgresql://airflow:hunter%2@127.0.0.1:{port}/postgres?hunter%2", "SELECT 1", 2, "refused the connection"),
        ("postgresql://airflow:${UNSET}@127.0.0.1:{port}/postgres", "SELECT 1", 2, "UNSET, which is not set"),
        ("nosuchdb://airflow:${SECRET}@127.0.0.1:{port}/postgres", "SELECT 1", 2, "driver called nosuchdb"),
    ],
)
def test_a_database_fault_has_its_exit_code_and_never_shows_the_password(
    tmp_path, server, monkeypatch, url, query, code, message
):
    monkeypatch.setenv("SECRET", "hunter@2/#")
    url = url.replace("{closed}", str(free_port())).replace("{port}", server.split(":")[-1].split("/")[0])
    shop = Shop(tmp_path, days=0)
    shop.settings += f'[tables.orders]\nurl = "{url}"\nquery = "{query}"\n'
    result = shop.run()
    assert (result.code, message in result.err) == (code, True), result.err
    written = b"".join(path.read_bytes() for path in shop.store.rglob("*") if path.is_file())
    assert "hunter" not in f"{result.out}{result.err}{written}"


def test_a_query_needs_a_url_and_its_cursor(raw, server, tmp_path):
    with pytest.raises(UsageError, match="cursor is loaded_at, and the query has no such column"):
        raw(USERS, "user_id", url=server, query="SELECT 1 AS user_id", cursor="loaded_at")
    (raw.folder / "firstbite.toml").write_text('[tables.orders]\nquery = "SELECT 1"\n')
    assert "both a url and a query" in cli("check", "--input", raw.folder).err


def test_a_moved_iceberg_table_is_read_by_its_newest_schema(raw, tmp_path):
    rows = pa.table({"id": ["a", "b"], "area": ["Beach", "Fort"]})
    table = catalog(tmp_path).create_table("shop.users", rows.schema, location=f"file://{tmp_path}/elsewhere")
    with table.update_spec() as spec:
        spec.add_identity("area")
    table.append(rows)
    with table.update_schema() as schema:
        schema.rename_column("id", "user_id")
    table.delete("user_id = 'b'")
    (tmp_path / "elsewhere").rename(raw.folder / "users")
    assert raw(USERS, "user_id area") == [("a", "Beach")]


def test_an_iceberg_commit_that_lost_its_race_is_not_read(raw, tmp_path, monkeypatch):
    rows, address = pa.table({"user_id": ["a"]}), f"sqlite:///{tmp_path}/catalog.db"
    (shop := SqlCatalog("prod", uri=address)).create_namespace("shop")
    table = shop.create_table("shop.users", rows.schema, location=f"file://{raw.folder}/users")
    loser = catalog(tmp_path).register_table("shop.users", table.metadata_location)
    table.append(rows)
    loser.append(pa.table({"user_id": ["never committed"]}))
    with pytest.raises(RejectedError, match="set iceberg_table"):
        raw(USERS, "user_id")

    monkeypatch.setenv("PYICEBERG_CATALOG__PROD__URI", address)
    monkeypatch.setenv("PYICEBERG_CATALOG__DOWN__URI", f"http://me:secret@127.0.0.1:{free_port()}")
    monkeypatch.setattr("pyiceberg.catalog._ENV_CONFIG", Config())  # It reads the environment on import.
    assert raw(USERS, "user_id", iceberg_table="prod.shop.users") == [("a",)]
    for name, kind in ("prod.shop.people", UsageError), ("nil.shop.users", UsageError), ("down.a.b", UnreachableError):
        with pytest.raises(kind) as raised:
            raw(USERS, "user_id", iceberg_table=name)
        assert "secret" not in str(raised.value)


@pytest.mark.parametrize("put", [in_delta, in_iceberg])
def test_a_lake_table_is_read_from_s3(tmp_path, from_a_file, put, bucket):
    shop = Shop(tmp_path, days=9, daily=25)
    shop.order("Puri-10", f"{DAY}T13:00:00", "mistake")
    put(shop, typed_orders(shop), None)
    shop["orders"], remote = [], open_files(bucket)
    for path in (local := Folder(shop.write().input)).walk(""):
        remote.write(path, local.read(path))
    result = cli("run", "--input", bucket, "--store", shop.store, "--date", DAY)
    assert result.code == 0, result.err
    assert shop.shares() == from_a_file.shares()


def test_a_delta_table_may_have_deletion_vectors_and_mapped_columns(raw):
    (folder := raw.folder / "users").joinpath("_delta_log").mkdir(parents=True)
    pq.write_table(pa.table({"col-1": list("abcd")}), folder / "part.parquet")
    bitmap = (1681511377).to_bytes(4, "little") + BitMap64([1, 3]).serialize()
    vector = {"storageType": "i", "pathOrInlineDv": base64.z85encode(bitmap + bytes(-len(bitmap) % 4)).decode()}
    mapped = [{"delta.columnMapping.id": n, "delta.columnMapping.physicalName": f"col-{n}"} for n in (1, 2)]
    fields = [
        {"name": name, "type": "string", "nullable": True, "metadata": metadata}
        for name, metadata in zip(["user_id", "area"], mapped, strict=True)
    ]
    features = ["deletionVectors", "columnMapping"]
    log = {
        "protocol": {
            "minReaderVersion": 3,
            "minWriterVersion": 7,
            "readerFeatures": features,
            "writerFeatures": features,
        },
        "metaData": {
            "id": str(uuid.UUID(int=1)),
            "format": {"provider": "parquet", "options": {}},
            "partitionColumns": ["area"],
        }
        | {"schemaString": json.dumps({"type": "struct", "fields": fields})}
        | {"configuration": {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "2"}},
        "add": {
            "path": "part.parquet",
            "partitionValues": {"col-2": "Beach"},
            "modificationTime": 1,
            "dataChange": True,
        }
        | {"size": (folder / "part.parquet").stat().st_size, "stats": '{"numRecords": 4}'}
        | {"deletionVector": vector | {"sizeInBytes": len(bitmap), "cardinality": 2}},
    }
    (folder / "_delta_log" / f"{0:020}.json").write_text("\n".join(json.dumps({kind: log[kind]}) for kind in log))
    assert raw(USERS, "user_id area") == [("a", "Beach"), ("c", "Beach")]


AT = datetime(2027, 3, 4, 7, 30)
CARDS = [{"product_id": "r7", "position": 1}, {"product_id": "r2", "position": 2}]
EVENTS = [
    {"event": name, "userId": user, "anonymousId": "g", "timestamp": f"{AT.isoformat()}Z", "properties": properties}
    for name, user, properties in [
        ("Product List Viewed", None, {"list_id": "q", "products": CARDS}),
        ("Product List Viewed", None, {"list_id": "empty", "products": []}),
        ("Product Viewed", None, {"product_id": "r2"}),
        ("Signed In", "u", {"list_id": None}),
        ("Order Completed", "u", {"order_id": 91, "products": CARDS[1:]}),
    ]
]
WHO = {"user_id": ["userId", "anonymousId"]}
STREAMS = {
    "events.jsonl": lambda path: path.write_text("\n".join(map(json.dumps, EVENTS))),
    "events.parquet": lambda path: pq.write_table(pa.Table.from_pylist(EVENTS), path),
    "events.csv": lambda path: pd.DataFrame(
        [row | {"properties": json.dumps(row["properties"])} for row in EVENTS]
    ).to_csv(path),
}


@pytest.mark.parametrize("file", STREAMS)
def test_one_stream_gives_impressions_actions_and_orders(raw, file):
    STREAMS[file](raw.folder / file)
    columns = {
        "request_id": "properties.list_id",
        "restaurant_id": "properties.products.product_id",
        "shown_at": "timestamp",
    }
    mapping = {
        "file": file,
        "where": {"event": "Product List Viewed"},
        "unnest": "properties.products",
        "columns": WHO | columns,
    }
    assert raw(IMPRESSIONS, "position restaurant_id request_id user_id shown_at file", **mapping) == [
        (1, "r7", "q", "g", AT, f"{file}, item 1"),
        (2, "r2", "q", "g", AT, f"{file}, item 2"),
    ]
    columns = {"kind": "event", "restaurant_id": "properties.product_id", "acted_at": "timestamp"}
    mapping = {
        "where": {"event": ["Product Viewed"]},
        "columns": WHO | columns,
        "values": {"kind": {"Product Viewed": "open"}},
    }
    assert raw(ACTIONS, "user_id kind restaurant_id", file=file, **mapping) == [("g", "open", "r2")]
    columns = {
        "order_id": "properties.order_id",
        "restaurant_id": "properties.products.0.product_id",
        "ordered_at": "timestamp",
    }
    mapping = {"file": file, "where": {"event": "Order Completed"}, "columns": WHO | columns}
    assert raw(ORDERS, "order_id user_id restaurant_id", **mapping) == [("91", "u", "r2")]
    whole = mapping | {"columns": WHO | columns | {"area": "properties.products"}}
    assert raw(ORDERS, "area problem", **whole) == [(None, "area holds an object, not a value")]


def test_parameters_may_be_a_list_of_keys_and_the_filter_may_be_in_the_path(raw):
    parameters = [{"key": "page", "value": {"string_value": "home"}}, {"key": "shop", "value": {"int_value": 7}}]
    event = {"user_pseudo_id": "g", "event_timestamp": 1804145400000000, "event_params": parameters}
    for name in "view_item", "scroll":
        (folder := raw.folder / "events" / f"event_name={name}").mkdir(parents=True)
        pq.write_table(pa.Table.from_pylist([event]), folder / "part-0.parquet")
    columns = {
        "user_id": "user_pseudo_id",
        "acted_at": "event_timestamp",
        "restaurant_id": "event_params.shop.int_value",
    }
    mapping = {
        "file": "events",
        "where": {"event_name": "view_item"},
        "columns": columns,
        "constants": {"kind": "open"},
    }
    assert raw(ACTIONS, "user_id restaurant_id acted_at", **mapping) == [("g", "7", AT)]
    assert not raw.input.warnings["actions"]
    raw(ACTIONS, "user_id", **mapping | {"where": {"event_name": "View_Item"}})
    assert "no row matches `where`" in raw.input.warnings["actions"][0].reason
    raw(ACTIONS, "user_id", **mapping | {"columns": columns | {"text": "event_params.query.string_value"}})
    assert "no row has a value at event_params.query" in raw.input.warnings["actions"][0].reason


def test_a_guest_who_turns_out_to_be_forgotten_is_left_out(raw):
    (raw.folder / "identities.csv").write_text("anonymous_id,user_id\ng1,gone\ng2,here\n")
    (raw.folder / "users.csv").write_text("user_id\ng1\ng2\ngone\n")
    for _ in range(2):
        assert raw(USERS, "user_id", forgotten=["gone"]) == [("g2",)]
        assert raw.input.forgotten_guests == {"g1"}


def test_the_manuals_event_stream(read):  # noqa: F811
    section = (Path(__file__).parents[2] / "docs" / "input.md").read_text().partition("## One event stream")[2]
    events, settings = (section.partition(f"```{kind}\n")[2].partition("```")[0] for kind in ("jsonl", "toml"))
    files = {"events/1.jsonl": events, "restaurants.csv": "restaurant_id,city\nr2,Puri\nr7,Puri\n"}
    query = "SELECT user_id, restaurant_id, kind FROM actions JOIN orders USING (user_id, restaurant_id)"
    assert read(files, query, **tomllib.loads(settings)) == [("u1", "r2", "open")]
    assert read.counts["impressions"].kept == 2


def test_a_forgotten_user_leaves_the_landed_rows_and_is_not_fetched_back(tmp_path):
    shop = Shop(tmp_path, days=9, daily=25)
    shop.order("Puri-10", f"{DAY}T21:15:00", "leaver")
    with closing(sqlite3.connect(tmp_path / "shop.db", autocommit=True)) as database:
        pd.DataFrame(shop["orders"]).to_sql("sales", database)
    kept, shop["orders"] = len(shop["orders"]) - 1, []
    shop.settings += f'[tables.orders]\nurl = "sqlite://{tmp_path}/shop.db"\nquery = "SELECT * FROM sales"\n'
    shop.publish()
    assert cli("forget", "--store", shop.store, "--user", "leaver").code == 0
    shop.publish()
    landed = [pq.read_table(path) for path in shop.store.glob("private/landed/orders/*.parquet")]
    assert len(landed) == 2
    assert "leaver" not in pa.concat_tables(landed)["user_id"].to_pylist()
    assert len(shop.stored("orders")) == kept
