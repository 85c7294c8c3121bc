"""Input and store on S3."""

import time
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest

from faulty_s3 import faulty_network
from firstbite.errors import AccessError, StoreError, UnreachableError
from firstbite.store.locations import open_files
from seed import seed
from servers import wait_until
from shop import DAY, cli

pytestmark = pytest.mark.slow


@pytest.fixture(params=["folder", "s3"])
def files(request, tmp_path):
    return open_files(tmp_path if request.param == "folder" else f"{request.getfixturevalue('bucket')}/a prefix")


def test_both_kinds_of_files_behave_alike(files):
    for path in ("a/1.json", "a/b/ଓ %2F+.bin", "a/.hidden", "ab/2.json"):
        files.write(path, path.encode())
    assert (files.names(""), files.names("a"), files.names("none")) == (["a", "ab"], ["1.json", "b"], [])
    assert list(files.walk("a")) == ["a/.hidden", "a/1.json", "a/b/ଓ %2F+.bin"]
    assert [files.exists(path) for path in ("a/1.json", "a/1", "a/2.json")] == [True, False, False]
    with files.open("ab/2.json") as stream:
        assert (stream.seek(-4, 2), stream.read(2), stream.read(), stream.read()) == (5, b"js", b"on", b"")
    before = files.walk("a/1.json")["a/1.json"].version
    files.write("a/1.json", b"12345678")
    assert files.walk("a/1.json")["a/1.json"].version != before
    files.delete("a")
    assert list(files.walk("")) == ["ab/2.json"]
    with pytest.raises(StoreError, match=r"Cannot read .*a/1\.json"):
        files.read("a/1.json")


def test_one_of_many_racing_creators_wins(files):
    with ThreadPoolExecutor(8) as threads:
        won = list(threads.map(lambda n: files.create("log/1.json", bytes([n])), range(8)))
    assert [bytes([n]) for n in range(8) if won[n]] == [files.read("log/1.json")]


def test_listing_and_deleting_go_past_one_page(bucket):
    files = open_files(bucket)
    for n in range(1_003):
        files.write(f"log/{n}.json", b"")
    assert len(files.names("log")) == len(files.walk("log")) == 1_003
    files.delete("log")
    assert files.names("") == []


def test_a_night_on_s3_gives_the_release_of_a_night_on_disk_and_a_block_reaches_the_client(live, bucket):
    on_disk = live.status()["release_id"]
    seed(bucket.removeprefix("s3://"), live.input.parent)
    live.input, live.store = f"{bucket}/input", f"{bucket}/fresh"
    assert live.run(write=False).code == 0
    assert live.status()["release_id"] == on_disk

    client = live.client()
    first = live.feed(client=client)[0]
    assert live.command("block", "--restaurant", first).code == 0
    wait_until(lambda: first not in live.feed(client=client), 20)


@pytest.mark.parametrize(
    ("store", "code", "message"),
    [("s3://no-such-bucket/x", 2, "no such bucket"), ("gs://a/b", 2, "neither a folder nor"), ("s3://", 2, "URL like")],
)
def test_a_wrong_url_is_explained(bucket, store, code, message):
    result = cli("status", "--store", store)
    assert (result.code, message in result.err) == (code, True), result.err


def test_a_server_that_is_down_means_try_later(shop, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    result = cli("run", "--input", shop.write().input, "--store", "s3://a-bucket/store", "--date", DAY)
    assert (result.code, "AWS_ENDPOINT_URL" in result.err) == (4, True), result.err


@pytest.mark.parametrize("faults", [["reply lost"], ["reply lost", "reply lost"], [409, 409], [503]], ids=str)
def test_a_commit_that_arrived_counts_as_won_whatever_became_of_the_reply(bucket, s3_endpoint, monkeypatch, faults):
    with faulty_network(s3_endpoint, monkeypatch, faults):
        files = open_files(bucket)
        assert (files.create("log/1.json", b"ours"), faults) == (True, [])
        assert not files.create("log/1.json", b"theirs")


def test_a_commit_that_did_not_arrive_says_so(bucket, s3_endpoint, monkeypatch):
    with faulty_network(s3_endpoint, monkeypatch, [503, 503]), pytest.raises(UnreachableError, match="may yet arrive"):
        open_files(bucket).create("log/1.json", b"ours")


def test_a_server_without_conditional_writes_is_refused(bucket, s3_endpoint, monkeypatch):
    with (
        faulty_network(s3_endpoint, monkeypatch, ["no conditions"]),
        pytest.raises(StoreError, match="ignores If-None-Match"),
    ):
        open_files(bucket).create("log/2.json", b"ours")


def test_a_listing_goes_on_past_an_empty_page(bucket, s3_endpoint, monkeypatch):
    open_files(bucket).write("log/1.json", b"")
    with faulty_network(s3_endpoint, monkeypatch, ["empty page"]):
        assert (open_files(bucket).exists("log/1.json"), open_files(bucket).names("log")) == (True, ["1.json"])


def test_a_client_serves_on_when_s3_goes_away(live, bucket, caplog):
    seed(name := bucket.removeprefix("s3://"), live.input.parent)
    live.store = f"{bucket}/store"
    client = live.client()
    before = live.feed(client=client)
    open_files(bucket).delete("")
    boto3.Session().client("s3").delete_bucket(Bucket=name)
    time.sleep(2)
    wait_until(lambda: live.feed(client=client) == before and "is served from release" in caplog.text, 20)


@pytest.mark.parametrize("fault", ["cut off", (400, "ExpiredToken"), (400, "TokenRefreshRequired")], ids=str)
def test_a_read_is_tried_again_and_a_lasting_fault_means_try_later(bucket, s3_endpoint, monkeypatch, fault):
    open_files(bucket).write("a/file", b"0123456789")
    faults = [fault] * 2
    with faulty_network(s3_endpoint, monkeypatch, faults, "GET .*file"):
        assert (open_files(bucket).read("a/file"), faults) == (b"0123456789", [])
        faults += [fault] * 2
        with open_files(bucket).open("a/file") as stream:
            assert (stream.read(), faults) == (b"0123456789", [])
        faults += [fault] * 99
        with pytest.raises(UnreachableError):
            open_files(bucket).read("a/file")


def test_an_expired_token_is_read_again_from_where_it_is_renewed(bucket, s3_endpoint, monkeypatch):
    with faulty_network(s3_endpoint, monkeypatch, faults := [], "PUT|HEAD") as requests:
        (files := open_files(bucket)).write("a", b"1")
        monkeypatch.setenv("AWS_SESSION_TOKEN", "renewed")
        faults += [(400, "ExpiredToken")] * 2
        files.write("a", b"2")
        assert ["renewed" in requests[n][1].values() for n in (1, -1)] == [False, True]
        faults += [(400, "ExpiredToken")] * 3
        with files.open("a") as stream:
            assert stream.read() == b"2"


def test_a_key_that_a_delete_left_is_tried_again_unless_it_is_forbidden(bucket, s3_endpoint, monkeypatch):
    def left(code):
        return f"<DeleteResult><Error><Key>a/1</Key><Code>{code}</Code></Error></DeleteResult>".encode()

    open_files(bucket).write("a/1", b"")
    faults = [left("AccessDenied"), left("InternalError"), left("SlowDown")]
    with faulty_network(s3_endpoint, monkeypatch, faults, "POST"):
        with pytest.raises(AccessError, match="AccessDenied"):
            open_files(bucket).delete("a")
        open_files(bucket).delete("a")
        assert (faults, open_files(bucket).names("a")) == ([], [])


def test_a_large_object_goes_up_in_parts(bucket, s3_endpoint, monkeypatch):
    data = bytes(range(256)) * (33 << 12)
    with faulty_network(s3_endpoint, monkeypatch, [(400, "ExpiredToken")], "PUT") as requests:
        open_files(bucket).write("large", data)
    assert max(int(headers.get("Content-Length", 0)) for _, headers in requests) < len(data)
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    assert open_files(bucket).read("large") == data
