"""A conda channel, a package index and an envctl mirror in one folder, served on loopback.

The server is also every tool's proxy for all other hosts. It refuses those requests and notes them,
so no figure can include an update check or a download from elsewhere.
"""

from __future__ import annotations

import contextlib
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

from shell import Failure


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_CONNECT(self) -> None:
        self.server.strays.append(self.path)
        self.send_error(403)

    def do_GET(self) -> None:
        if not self.path.startswith("/"):
            return self.do_CONNECT()
        file = self.server.root / unquote(self.path).lstrip("/")
        if file.is_dir():
            file /= "index.html"
        if ".." in file.parts or not file.is_file():
            return self.send_error(404)
        first, count = self.send_head(file)
        if self.command == "GET":
            with file.open("rb") as content:
                self.connection.sendfile(content, first, count)

    do_HEAD = do_GET

    def send_head(self, file: Path) -> tuple[int, int]:
        """Honours a range, as the registries do: uv reads a wheel's metadata through one."""
        size = file.stat().st_size
        first, last = 0, size - 1
        part = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        self.send_response(206 if part else 200)
        if part:
            first = int(part[1]) if part[1] else max(size - int(part[2]), 0)
            last = min(int(part[2]), last) if part[1] and part[2] else last
            self.send_header("Content-Range", f"bytes {first}-{last}/{size}")
        is_page = file.suffix == ".html"
        self.send_header("Content-Type", "text/html" if is_page else "application/octet-stream")
        self.send_header("Content-Length", str(last + 1 - first))
        self.send_header("Accept-Ranges", "bytes")
        self.send_header("Cache-Control", "max-age=86400")
        self.end_headers()
        return first, last + 1 - first

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    # pixi opens 50 connections at once, and one that is dropped would wait a second to try again.
    request_queue_size = 256

    def __init__(self, root: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.root = root
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.strays: list[str] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def require_no_strays(self) -> None:
        if self.strays:
            raise Failure(f"a tool tried to reach {', '.join(sorted(set(self.strays)))}")
