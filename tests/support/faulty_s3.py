"""A proxy in front of the real S3 server, which spoils the requests that a test chooses."""

import re
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def faulty_network(server, monkeypatch, faults, chosen=r"PUT .*1\.json$"):
    """Each request that matches `chosen` meets the next of the faults. Yields the requests seen, as (port, headers).

    A fault is a status, a status with S3's code, the body of a false 200, "reply lost" or "cut off".
    """
    requests = []

    class Proxy(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def forward(self):
            body, headers = self.rfile.read(int(self.headers.get("Content-Length", 0))), dict(self.headers)
            requests.append((self.client_address[1], headers))
            fault = faults.pop(0) if faults and re.match(chosen, f"{self.command} {self.path}") else None
            if "no conditions" in faults:
                headers.pop("If-None-Match", None)
            if "empty page" in faults and "continuation-token" not in self.path:
                fault = b"<R><IsTruncated>true</IsTruncated><NextContinuationToken>a</NextContinuationToken></R>"
            passed_on = {}
            match (fault, "Injected") if isinstance(fault, int) else fault:
                case (status, code):
                    reply = f"<Error><Code>{code}</Code></Error>".encode()
                case bytes():
                    status, reply = 200, fault
                case _:
                    upstream = HTTPConnection(server.removeprefix("http://"))
                    upstream.request(self.command, self.path.replace("continuation-token=a", ""), body, headers)
                    response = upstream.getresponse()
                    status, reply = response.status, response.read()
                    passed_on = {name: response.headers[name] for name in ("ETag", "Content-Length")}
            self.close_connection = fault in ("reply lost", "cut off")
            if fault == "reply lost":
                return
            self.send_response(status)
            self.send_header("Content-Length", passed_on.get("Content-Length") or len(reply))
            if passed_on.get("ETag"):
                self.send_header("ETag", passed_on["ETag"])
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(reply[:3] if fault == "cut off" else reply)

        do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = forward

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
        try:
            yield requests
        finally:
            proxy.shutdown()
