"""A file server with ranges, and a STAC API, on loopback. It is a process of its own, as GDAL may hold the GIL."""

import hashlib
import json
import re
import subprocess
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

PAGE = 2


class Site:
    """A folder and its URL. The API at `api` serves the items in the folder's items.json, whatever is asked."""

    def __init__(self, folder, url):
        self.folder, self.url = folder, url
        folder.mkdir()

    def write(self, name, content):
        (self.folder / name).write_text(json.dumps(content))
        return f"{self.url}/{name}"

    def behave(self, **rules):
        """`status` for the first `times` requests that start at byte `past` or later; `paging`: POST, GET or loop."""
        self.write("rules.json", rules)
        (self.folder / "log").write_text("")

    @property
    def requests(self):
        return [json.loads(line) for line in (self.folder / "log").read_text().splitlines()]


@contextmanager
def serving(root):
    with subprocess.Popen([sys.executable, __file__, root], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{server.stdout.readline().strip()}"
        finally:
            server.kill()


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        site, _, name = url.path[1:].partition("/")
        folder = Path(sys.argv[1], site)
        rules = json.loads((folder / "rules.json").read_text())
        asked = dict(parse_qsl(url.query))
        if self.command == "POST":
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        start = int(span[1]) if span else 0
        failures = (folder / "log").read_text().count('"failed": true')
        failed = "status" in rules and start >= rules.get("past", 0) and failures < rules.get("times", 1e9)
        status, headers, body = 200, {}, b""
        if failed:
            status = rules["status"]
        elif name.startswith("api"):
            body = json.dumps(api(folder, name, asked, rules.get("paging", "POST"))).encode()
        elif not (folder / name).is_file():
            status = 404
        else:
            body = (folder / name).read_bytes()
            headers = {"ETag": hashlib.sha256(body).hexdigest(), "Accept-Ranges": "bytes"}
            if span:
                size, body = len(body), body[start : int(span[2]) + 1]
                status = 206 if body else 416
                headers["Content-Range"] = f"bytes {start}-{start + len(body) - 1}/{size}"
        sent = b"" if self.command == "HEAD" else body
        with (folder / "log").open("a") as log:
            log.write(json.dumps({"name": name, "asked": asked, "bytes": len(sent), "failed": failed}) + "\n")
        self.send_response(status)
        for header in (headers | {"Content-Length": len(body)}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(sent)

    do_GET = do_HEAD = do_POST = answer

    def log_message(self, *_):
        pass


def api(folder, name, asked, paging):
    search = f"/{folder.name}/api/search"
    if name == "api":
        return {
            "type": "Catalog",
            "conformsTo": ["https://api.stacspec.org/v1.0.0/item-search#query"],
            "links": [{"rel": "search", "href": search, "method": "GET" if paging == "GET" else "POST"}],
        }
    items, first = json.loads((folder / "items.json").read_text()), int(asked.get("first", 0))
    token = {"first": PAGE if paging == "loop" else first + PAGE}
    link = {"rel": "next", "href": search, "method": "POST", "body": token, "merge": True}
    if paging == "GET":
        link = {"rel": "next", "href": f"{search}?{urlencode(asked | token)}"}
    more = first + PAGE < len(items)
    return {"type": "FeatureCollection", "features": items[first : first + PAGE], "links": [link] * more}


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 64
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
