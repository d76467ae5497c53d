"""Servers on loopback: stac-fastapi-pgstac, a file server that sends ranges, and a front with tokens and faults."""

import http.client
import json
import os
import shutil
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

HOST = "127.0.0.1"
COLLECTIONS = "landsat-c2-l2", "modis-11A2-061", "esa-worldcover", "io-lulc-annual-v02", "esa-cci-lc", "cop-dem-glo-30"
STAC_PATH, TOKEN_PATH, STORAGE_PATH = "/api/stac/v1", "/api/sas/v1/token", "/account/container"


def free_port():
    with socket.socket() as listener:
        listener.bind((HOST, 0))
        return listener.getsockname()[1]


def wait_for(port, process):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((HOST, port), 1):
            return
        time.sleep(0.05)
    raise RuntimeError(f"{process.args} did not start")


class StacServers(ExitStack):
    """`root` is the API's address. Files in `folder` are served under `files`."""

    def __enter__(self):
        self._programs, as_root = Path(os.environ["LCTEMP_STAC_SERVERS"]) / "bin", os.geteuid() == 0
        self._home = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp" if as_root else None)))
        self.folder, database, port = self._home / "files", self._home / "database", free_port()
        self.folder.mkdir()
        database.mkdir()
        self._environment = {"PATH": f"{self._programs}:/usr/bin:/bin", "PGHOST": HOST, "PGPORT": str(port)}
        self._environment |= {"PGUSER": "postgres", "PGPASSWORD": "unused", "PGDATABASE": "postgres"}
        owner = {"user": "nobody"} if as_root else {}
        if as_root:
            self._home.chmod(0o755)
            shutil.chown(database, "nobody")
        self._run("initdb", "-D", database, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync", **owner)
        options = f"-F -p {port} -c listen_addresses={HOST} -c unix_socket_directories="
        self._run("pg_ctl", "-D", database, "-l", database / "log", "-w", "-o", options, "start", **owner)
        self.callback(self._run, "pg_ctl", "-D", database, "-m", "immediate", "stop", **owner)
        self._run("pypgstac", "migrate")
        extent = {"spatial": {"bbox": [[-180, -90, 180, 90]]}, "temporal": {"interval": [[None, None]]}}
        common = {"type": "Collection", "stac_version": "1.0.0", "description": "Simulated", "license": "other"}
        self._load("collections", [{**common, "id": name, "extent": extent, "links": []} for name in COLLECTIONS])
        self.root = self._serve("uvicorn", "stac_fastapi.pgstac.app:create_app", "--factory", "--host", HOST, "--port")
        self.files = self._serve("python", "-m", "RangeHTTPServer", "--bind", HOST)
        return self

    def _run(self, program, *arguments, **options):
        command = [self._programs / program, *arguments]
        done = subprocess.run(command, env=self._environment, cwd=self._home, capture_output=True, **options)
        assert done.returncode == 0, done.stderr.decode()

    def _serve(self, program, *arguments):
        port, quiet = free_port(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = [self._programs / program, *arguments, str(port)]
        process = self.enter_context(subprocess.Popen(command, env=self._environment, cwd=self.folder, **quiet))
        self.callback(process.kill)
        wait_for(port, process)
        return f"http://{HOST}:{port}"

    def _load(self, kind, records):
        path = self._home / "load.ndjson"
        path.write_text("\n".join(map(json.dumps, records)))
        self._run("pypgstac", "load", kind, path)

    def add(self, items):
        self._load("items", items)

    def without_ranges(self):
        """The address of a server of the same files that can only send them whole."""
        return self._serve("python", "-m", "http.server", "--bind", HOST)


class Front(ThreadingHTTPServer):
    """Shaped like the Planetary Computer, and able to serve as a proxy.

    `fault(request)` may return a status, (status, headers, body), or "cut" to send half of the answer.
    `edit(page)` may change a page of results.
    """

    daemon_threads, request_queue_size = True, 64

    def __init__(self, stac, latency=0.0):
        super().__init__((HOST, 0), _Handler)
        self.stac, self.latency, self.origin = stac, latency, f"http://{HOST}:{self.server_port}"
        self.root, self.storage = self.origin + STAC_PATH, self.origin + STORAGE_PATH
        self.requests, self.tokens, self.expired = [], [], set()
        self.fault = self.edit = lambda _: None

    def use_tls(self, folder):
        """Serve https under a new authority, as a proxy that opens connections does. Returns its certificate."""
        authority, key, own = (str(folder / name) for name in ("authority.pem", "key.pem", "own.pem"))
        new = ["openssl", "req", "-x509", "-days", "2"]
        first = ["-newkey", "rsa:2048", "-nodes", "-keyout", key, "-subj", "/CN=Simulated office", "-out", authority]
        second = ["-key", key, "-CA", authority, "-CAkey", key, "-subj", f"/CN={HOST}", "-out", own]
        second += ["-addext", f"subjectAltName=IP:{HOST}", "-addext", "basicConstraints=CA:FALSE"]
        for arguments in first, second:
            subprocess.run(new + arguments, check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(own, key)

        def finish_request(request, client):
            with context.wrap_socket(request, server_side=True) as secured:
                _Handler(secured, client, self)

        self.finish_request = finish_request
        self.origin = self.origin.replace("http:", "https:")
        self.root, self.storage = self.origin + STAC_PATH, self.origin + STORAGE_PATH
        return authority

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up."""

    def file_requests(self, part=""):
        return [each for each in self.requests if each.kind == "file" and part in each.path]


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_):
        pass

    def _answer(self):
        front, address = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kinds = {STAC_PATH: "search", TOKEN_PATH: "token", STORAGE_PATH: "file"}
        kind = next((name for path, name in kinds.items() if address.path.startswith(path)), "other")
        request = SimpleNamespace(kind=kind, method=self.command, path=address.path, query=address.query, body=body)
        request.range, request.proxied, request.bytes = self.headers.get("Range"), bool(address.netloc), 0
        front.requests.append(request)
        time.sleep(front.latency)
        fault = front.fault(request)
        fault = (fault, {}, b"") if isinstance(fault, int) else fault
        status, headers, content = fault if isinstance(fault, tuple) else self._content(request)
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        sent = b"" if self.command == "HEAD" else content[: len(content) // 2] if fault == "cut" else content
        request.bytes, self.close_connection = len(sent), fault == "cut"
        self.wfile.write(sent)

    do_GET = do_HEAD = do_POST = _answer

    def _content(self, request):
        front = self.server
        if request.kind == "token" and request.path == TOKEN_PATH + STORAGE_PATH:
            front.tokens.append(f"se=2030-01-01T00%3A00%3A00Z&sig=SECRET{len(front.tokens)}%2B")
            return 200, {"Cache-Control": "max-age=999"}, json.dumps({"token": front.tokens[-1]}).encode()
        if request.kind == "file":
            if request.query not in front.tokens or request.query in front.expired:
                return 403 if request.query else 409, {}, b""
            return self._forward(front.stac.files, request.path.removeprefix(STORAGE_PATH), request)
        if request.kind != "search":
            return 404, {}, b""
        status, _, content = self._forward(
            front.stac.root, f"{request.path.removeprefix(STAC_PATH)}?{request.query}".rstrip("?"), request
        )
        page = json.loads(
            content.decode().replace(front.stac.files, front.storage).replace(front.stac.root, front.root)
        )
        front.edit(page)
        return status, {}, json.dumps(page).encode()

    def _forward(self, origin, path, request):
        connection = http.client.HTTPConnection(urlsplit(origin).netloc)
        headers = {name: self.headers[name] for name in ("Range", "Content-Type") if name in self.headers}
        connection.request(request.method, path, request.body or None, headers)
        with closing(connection), connection.getresponse() as reply:
            kept = {name: reply.headers[name] for name in ("Content-Length", "Content-Range") if name in reply.headers}
            return reply.status, kept, reply.read()
