"""Package indexes on loopback, and projects that know no others."""

import base64
import hashlib
import json
import os
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from kit import Project, make_wheel

JSON = "application/vnd.pypi.simple.v1+json"


def module(name, version, code):
    """The files of a wheel whose one module runs `code`."""
    return {f"{name}/__init__.py": f"VERSION = {version!r}\n{code}\n"}


class Index:
    """Speaks PEP 691. A `plain` one is a web server's listing: no hashes, dates or metadata."""

    def __init__(self, folder, url, login=None, plain=False):
        self.folder, self.url, self.login, self.plain = Path(folder), url, login, plain
        self.folder.mkdir(parents=True, exist_ok=True)
        self.files = {}
        self.requests = []
        self.status = None
        self.on_request = lambda: None

    def add(self, name, version, day="2020-01-01", code="", **options):
        options.setdefault("files", module(name.replace("-", "_"), version, code))
        return self.publish(name, make_wheel(self.folder, name, version, **options), day)

    def publish(self, name, path, day="2020-01-01", **facts):
        self.files[path.name] = (name, {"upload-time": f"{day}T12:00:00Z", **facts})
        return path

    def url_with(self, login):
        return self.url.replace("://", f"://{login}@")

    def asked_names(self):
        return {each.strip("/") for each in self.requests if not each.startswith("files/")}

    def describe(self, file):
        return {
            "filename": file,
            "url": f"../files/{file.replace('+', '%2B')}",
            "hashes": {"sha256": hashlib.sha256((self.folder / file).read_bytes()).hexdigest()},
            "size": (self.folder / file).stat().st_size,
            "core-metadata": file.endswith(".whl"),
            **self.files[file][1],
        }

    def page(self, name, accepted):
        files = [file for file, (owner, _) in self.files.items() if name in (owner, "")]
        if not files:
            return 404, "text/plain", b""
        if JSON in accepted and name and not self.plain:
            page = {"meta": {"api-version": "1.1"}, "name": name}
            return (
                200,
                JSON,
                json.dumps({**page, "files": list(map(self.describe, files))}).encode(),
            )
        links = ""
        for each in map(self.describe, files):
            address = each["url"] if name else each["url"][len("../") :]
            digest = "" if self.plain else "#sha256=" + each["hashes"]["sha256"]
            links += f'<a href="{address}{digest}">{each["filename"]}</a>\n'
        return 200, "text/html", f"<!DOCTYPE html><html><body>{links}</body></html>".encode()

    def answer(self, path, headers):
        self.requests.append(path)
        self.on_request()
        if self.status:
            return self.status, "text/plain", b""
        token = base64.b64encode((self.login or "").encode()).decode()
        if self.login and headers.get("Authorization") != f"Basic {token}":
            return 401, "text/plain", b""
        if not path.startswith("files/"):
            return self.page(path.strip("/"), headers.get("Accept", ""))
        file = path[len("files/") :].replace("%2B", "+")
        if file in self.files:
            return 200, "application/octet-stream", (self.folder / file).read_bytes()
        wheel = file[: -len(".metadata")]
        if wheel not in self.files or self.plain:
            return 404, "text/plain", b""
        with zipfile.ZipFile(self.folder / wheel) as archive:
            member = next(each for each in archive.namelist() if each.endswith("/METADATA"))
            return 200, "text/plain", archive.read(member)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, kind, body = 404, "text/plain", b""
        for prefix, index in self.server.indexes.items():
            if (self.path + "/").startswith(prefix):
                status, kind, body = index.answer(self.path[len(prefix) :], self.headers)
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-cache")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class IndexProject(Project):
    """A project over the tests' own Python."""

    base = ("--base", sys.executable)

    def write(self, packages, further=""):
        text = f'base = "{sys.executable}"\npackages = {json.dumps(packages)}\n{further}\n'
        (self.folder / "envctl.toml").write_text(text)
        return self

    def with_own_python(self):
        """Lets it reach conda-forge, and makes `create` name no base."""
        self.base = []
        self.variables["PATH"] += ":" + os.environ["PATH"]
        self.variables |= {k: v for k, v in os.environ.items() if "CERT" in k or "CONDA" in k}
        (self.folder / "envctl.toml").write_text("portable = false\n")
        return self

    def create(self, *arguments, **options):
        command = ["create", *self.base, "--no-bytecode"]
        return self.envctl(*command, *arguments, **options)

    def text(self, name):
        return (self.folder / name).read_text()

    def versions(self):
        """What the live environment has beyond its base."""
        found = self.generation().glob("lib/python*/site-packages/*.dist-info")
        return dict(each.name[: -len(".dist-info")].split("-") for each in found)

    def planned(self, *arguments, **options):
        """The packages that a command would leave, beyond the base; nothing is installed."""
        packages = self.json(*arguments, "--dry-run", **options)["packages"]
        return {each["name"]: each["version"] for each in packages if each["source"] != "base"}

    def plan(self, *arguments, **options):
        return self.planned("create", "--base", sys.executable, *arguments, **options)

    def refusal(self, *arguments, **options):
        return self.create(*arguments, status=1, **options).stderr


class World:
    """A server, and its index `main`, which is what pip sees as PyPI.

    With `mirrored`, that index's files are in a mirror too, which saves starting pip.
    """

    def __init__(self, root, mirrored=False):
        self.root, self.mirrored = Path(root), mirrored
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.indexes = {}
        self.main = self.index("pypi")
        self.home = self.root / "home"
        self.home.mkdir()

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def index(self, path, **options):
        url = f"http://127.0.0.1:{self.server.server_port}/{path}"
        index = Index(self.root / "served" / path, url, **options)
        self.server.indexes[f"/{path}/"] = index
        return index

    def project(self, name="project", store="cache", **variables):
        project = IndexProject(self.root / name)
        project.variables = {
            "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
            "HOME": str(self.home),
            "ENVCTL_CACHE": str(self.root / store),
            "ENVCTL_MIRROR": str(self.root / "served") if self.mirrored else "",
            "ENVCTL_PREBUILT": "0",
            "PIP_CONFIG_FILE": "/dev/null",
            "PIP_INDEX_URL": self.main.url,
            "PIP_RETRIES": "0",
            **{key: str(value) for key, value in variables.items()},
        }
        return project
