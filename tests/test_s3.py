"""Input and store on S3."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
import pytest

from firstbite.errors import StoreError, UnreachableError
from firstbite.store.locations import open_files
from seed import seed
from servers import wait_until
from shop import DAY, cli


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


@contextmanager
def faulty_network(server, monkeypatch, faults):
    """A proxy in front of the real server. Each write of 1.json meets the next of the faults."""

    class Proxy(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def forward(self):
            body, headers = self.rfile.read(int(self.headers.get("Content-Length", 0))), dict(self.headers)
            is_commit = self.command == "PUT" and self.path.endswith("1.json")
            fault = faults.pop(0) if faults and is_commit else None
            if "no conditions" in faults:
                headers.pop("If-None-Match", None)
            status, reply = fault, b"<Error><Code>Injected</Code></Error>"
            if "empty page" in faults and "continuation-token" not in self.path:
                fault = status = 200
                reply = b"<R><IsTruncated>true</IsTruncated><NextContinuationToken>a</NextContinuationToken></R>"
            if not isinstance(fault, int):
                upstream = HTTPConnection(server.removeprefix("http://"))
                upstream.request(self.command, self.path.replace("continuation-token=a", ""), body, headers)
                response = upstream.getresponse()
                status, reply = response.status, response.read()
            if fault == "reply lost":
                self.close_connection = True
                return
            self.send_response(status)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        do_GET = do_PUT = forward

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
        yield
        proxy.shutdown()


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
