"""Kills, full disks, bad servers and races, all caused from outside. docs/reliability.md has the
method."""

import collections
import errno
import http.server
import random
import shutil
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from kit import ENVCTL

KILLED = 137
FILES = ("envctl.toml", "envctl.lock")
REPORT = """
import importlib.util
for name in ("leaf", "branch", "fruit"):
    if importlib.util.find_spec(name):
        print(name, sum(__import__(f"{name}.m{i}", fromlist="N").N for i in range(4)))
"""


def stock(site):
    for name, requires in (("leaf", []), ("branch", ["leaf"]), ("fruit", ["branch"])):
        files = {f"{name}/m{i}.py": f"N = {i}\n" for i in range(4)}
        files[f"{name}/__init__.py"] = "def main(): pass\n"
        files[f"{name}/data"] = random.Random(name).getrandbits(800_000).to_bytes(100_000, "big")
        site.add_wheel(name, "1.0", files=files, requires=requires, scripts={name: f"{name}:main"})


def texts(folder):
    return tuple(
        (folder / name).read_text() if (folder / name).exists() else None for name in FILES
    )


class Scene:
    """One command, with the states before and after it, and a way back to the first."""

    def __init__(self, site, command):
        stock(site)
        self.site = site
        self.project = site.project()
        self.arguments = {
            "create": site.create_arguments("fruit"),
            "add": ["add", "fruit"],
            "rollback": ["rollback", "g1"],
            "gc": ["gc", "--keep", "0"],
        }[command]
        if command != "create":
            site.create("leaf")
        if command in ("rollback", "gc"):
            self.project.envctl("add", "fruit")
        if command == "gc":
            self.project.envctl("remove", "fruit")
        site.cache.mkdir(exist_ok=True)
        self.places = {
            site.cache: site.root / "saved-cache",
            self.project.folder: site.root / "saved",
        }
        for place, saved in self.places.items():
            subprocess.run(["cp", "-a", place, saved], check=True)
        self.old = self.state()
        self.project.envctl(*self.arguments)
        self.new = self.state()

    def restore(self):
        for place, saved in self.places.items():
            shutil.rmtree(place)
            subprocess.run(["cp", "-a", saved, place], check=True)

    def state(self):
        """What a job would see, and the files that the live generation was made from."""
        if not (self.project.prefix / "current").exists():
            return None, (None, None)
        report = self.project.execute(self.project.prefix / "bin/python", "-c", REPORT).stdout
        self.project.envctl("verify")
        return report, texts(self.project.generation() / "envctl")

    def harm(self, *saboteur):
        self.restore()
        return self.project.execute(*saboteur, ENVCTL, *self.arguments, status=None)

    def points(self, saboteur, count, seed):
        """Half are among the last calls, where the commit is, and the rest anywhere."""
        total = int(self.harm(*saboteur).stderr.split()[-1])
        chance = random.Random(seed)
        last = list(range(max(1, total - 40), total + 1))
        points = chance.sample(last, min(len(last), count // 2))
        rest = [point for point in range(1, total + 1) if point not in points]
        return points + chance.sample(rest, min(len(rest), count - len(points)))

    def check_and_retry(self, label):
        state = self.state()
        assert state in (self.old, self.new), label
        # The project's files follow the switch. Until they do, the new ones lie ready beside them.
        for name, live, old, now in zip(FILES, state[1], self.old[1], texts(self.project.folder)):
            ready = [path.read_text() for path in self.project.folder.glob(f".{name}.next-*")]
            assert now == live or (now == old and ready == [live]), label
        self.project.envctl(*self.arguments)
        assert self.state() == self.new, label
        assert texts(self.project.folder) == self.new[1], label
        assert not list(self.project.folder.glob(".*.next-*")), label
        return "new" if state == self.new else "old"


def rounds(short, long):
    """A short form of each for every run, and the long one for `scripts/test --full`."""
    return [*short.items(), *(pytest.param(*each, marks=pytest.mark.full) for each in long.items())]


@pytest.mark.parametrize(
    ("command", "count"),
    rounds(
        {"create": 8, "add": 12, "gc": 6, "rollback": 4},
        {"create": 70, "add": 80, "gc": 50, "rollback": 20},
    ),
)
def test_a_kill_leaves_the_old_environment_or_the_new(site, saboteur, command, count):
    scene = Scene(site, command)
    outcomes = collections.Counter()
    for point in scene.points([saboteur, "kill", 0], count, seed=command):
        result = scene.harm(saboteur, "kill", point)
        # Threads race, so a run may need a call or two fewer and never reach the last points.
        assert result.returncode in (KILLED, 0), result.stderr
        outcome = scene.check_and_retry(f"killed at {point}")
        outcomes[outcome if result.returncode == KILLED else "missed"] += 1
    print(command, dict(outcomes))
    assert outcomes["old"] + outcomes["new"] > count // 2


@pytest.mark.parametrize("error", [errno.ENOSPC, errno.EDQUOT], ids=errno.errorcode.get)
@pytest.mark.parametrize(
    ("command", "count"), rounds({"create": 3, "add": 4}, {"create": 40, "add": 50})
)
def test_a_full_disk_is_named_and_undone(site, saboteur, command, count, error):
    scene = Scene(site, command)
    outcomes = collections.Counter()
    for point in scene.points([saboteur, "full", 0, error], count, seed=f"{command}{error}"):
        result = scene.harm(saboteur, "full", point, error)
        label = f"full from {point}: {result.stderr}"
        if result.returncode != 0:
            assert result.returncode == 1, label
            assert {errno.ENOSPC: "space", errno.EDQUOT: "quota"}[error] in result.stderr, label
            assert scene.state() == scene.old, label
            assert texts(scene.project.folder) == scene.old[1], label
            assert not list(scene.project.prefix.glob(".draft-*")), label
        scene.check_and_retry(label)
        outcomes[result.returncode] += 1
    print(command, dict(outcomes))
    assert outcomes[1] > 0


def test_gc_works_on_a_full_disk(site, saboteur):
    scene = Scene(site, "gc")
    assert scene.harm(saboteur, "full", 1, errno.EDQUOT).returncode == 0
    assert [path.name for path in scene.project.prefix.glob("g*")] == ["g3"]
    assert not list(site.cache.rglob("fruit/data"))
    assert scene.state() == scene.new


class Mirror(http.server.ThreadingHTTPServer):
    """Serves a folder on loopback. `mishap(path, number)` may cut or stall an answer."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), MirrorHandler)
        self.folder = folder
        self.requests = collections.Counter()
        self.mishap = lambda path, number: None
        self.stalled = threading.Event()
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"


class MirrorHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests[self.path] += 1
        mishap = server.mishap(self.path, server.requests[self.path])
        data = (server.folder / self.path[1:]).read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if mishap else data)
        if mishap == "stall":
            server.stalled.set()
            server.closing.wait()

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(site):
    with Mirror(site.mirror) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


def served_scene(site, mirror):
    scene = Scene(site, "add")
    scene.restore()
    scene.project.variables.update(ENVCTL_MIRROR=mirror.url, no_proxy="127.0.0.1")
    return scene


@pytest.mark.parametrize("mishap", ["cut", pytest.param("stall", marks=pytest.mark.full)])
def test_a_download_that_breaks_once_is_resumed(site, mirror, mishap):
    scene = served_scene(site, mirror)
    mirror.mishap = lambda path, number: mishap if number == 1 else None
    scene.project.envctl(*scene.arguments)
    assert scene.state() == scene.new
    assert list(mirror.requests.values()) == [2, 2]


@pytest.mark.full
@pytest.mark.parametrize("mishap", ["cut", "stall"])
def test_a_server_that_never_finishes_leaves_the_old_environment(site, mirror, mishap):
    scene = served_scene(site, mirror)
    mirror.mishap = lambda path, number: mishap if "fruit" in path else None
    assert "fruit-1.0" in scene.project.envctl(*scene.arguments, status=1).stderr
    mirror.mishap = lambda path, number: None
    assert scene.check_and_retry(mishap) == "old"


def start(project, *arguments):
    command = list(map(str, [ENVCTL, *arguments]))
    options = {"cwd": project.folder, "env": project.variables, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **options)


def test_an_add_that_is_interrupted_in_a_stall_leaves_the_old_environment(site, mirror):
    scene = served_scene(site, mirror)
    mirror.mishap = lambda path, number: "stall" if "fruit" in path and number == 1 else None
    with start(scene.project, *scene.arguments) as adding:
        assert mirror.stalled.wait(60)
        adding.terminate()
    assert scene.check_and_retry("interrupted") == "old"


def test_gc_and_a_hand_edit_during_an_add_lose_nothing(site, mirror):
    scene = served_scene(site, mirror)
    file = scene.project.folder / "envctl.toml"
    mirror.mishap = lambda path, number: "stall" if "fruit" in path and number == 1 else None
    with start(scene.project, *scene.arguments) as adding:
        assert mirror.stalled.wait(60)
        assert scene.project.json("gc")["entries"] == []
        file.write_text(file.read_text() + "# typed meanwhile\n")
        mirror.closing.set()
        assert "was edited while" in adding.stderr.read()
    assert scene.state() == scene.old
    fetched = sum(mirror.requests.values())
    scene.project.envctl(*scene.arguments)
    assert "typed meanwhile" in file.read_text()
    assert sum(mirror.requests.values()) == fetched


@pytest.mark.parametrize("bare", [False, True], ids=["ordinary", "no-flock-or-links"])
def test_sixteen_creates_on_one_store_fetch_each_file_once(site, mirror, saboteur, bare):
    stock(site)
    # Four race in one folder, and the rest have a project each.
    projects = [site.project(f"p{max(number, 3)}") for number in range(16)]
    command = [*([saboteur, "bare", 0] if bare else []), ENVCTL, *site.create_arguments("fruit")]

    def create(project):
        return project.execute(*command, ENVCTL_MIRROR=mirror.url, no_proxy="127.0.0.1")

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(create, projects))
    assert list(mirror.requests.values()) == [1, 1, 1]
    for project in projects[3:]:
        assert project.python(REPORT) == "leaf 6\nbranch 6\nfruit 6"
        assert project.generation().name == "g1"
    if bare:
        assert next(projects[0].generation().rglob("leaf/data")).stat().st_nlink == 1


def test_adds_that_race_in_one_project_all_take_effect(site):
    names = [f"p{number}" for number in range(5)]
    for name in names:
        site.add_wheel(name, "1.0")
    project = site.create(names[0])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: project.envctl("add", name), names[1:]))
    project.python("import " + ", ".join(names))
    assert "Nothing to do" in project.envctl("create", "--locked").stderr


def test_every_command_works_with_no_flock_and_no_links(site, saboteur):
    stock(site)
    project = site.project()
    for arguments in (
        site.create_arguments("leaf"),
        ["add", "fruit"],
        ["rollback"],
        ["add", "branch"],
        ["gc", "--keep", "0"],
    ):
        project.execute(saboteur, "bare", 0, ENVCTL, *arguments)
    next(project.generation().rglob("leaf/m1.py")).unlink()
    project.execute(saboteur, "bare", 0, ENVCTL, "verify", "--repair")
    assert project.python(REPORT) == "leaf 6\nbranch 6"


def test_a_store_on_another_file_system_is_copied_from(site):
    stock(site)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as site.cache:
        project = site.create("leaf")
        project.envctl("add", "fruit")
        project.envctl("gc", "--keep", "0")
        project.envctl("verify")
    assert project.python(REPORT) == "leaf 6\nbranch 6\nfruit 6"


def test_tight_limits_on_memory_and_open_files_are_kept_to(site):
    stock(site)
    project = site.project()
    limited = ["bash", "-c", 'ulimit -v 400000 -n 64 && exec "$@"', "bash", ENVCTL]
    for arguments in (site.create_arguments("leaf"), ["add", "fruit"], ["verify"], ["gc"]):
        project.execute(*limited, *arguments)
    assert project.python(REPORT) == "leaf 6\nbranch 6\nfruit 6"
