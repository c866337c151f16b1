"""The trial of the imports: what it tries, what it forgives, and that it harms nothing."""

import fcntl
import json
import socket

import pytest
from check_kit import Venv
from index_server import World
from kit import wait_until
from sources import project_files, write_tree

TRYING = "Trying the imports"
BROKEN = "raise RuntimeError('out of order')"


@pytest.fixture
def world(tmp_path):
    with World(tmp_path, mirrored=True) as world:
        yield world


@pytest.fixture
def project(world):
    return world.project()


def test_a_broken_package_is_refused_and_the_live_environment_stays(world, project):
    world.main.add("good", "1.0")
    world.main.add("bad", "1.0", code=BROKEN)
    project.create("good")
    before = project.text("envctl.toml"), project.text("envctl.lock"), project.generation()
    said = project.envctl("add", "bad", status=1).stderr
    assert "`import bad` fails: RuntimeError: out of order" in said and "--allow-broken" in said
    assert before == (
        project.text("envctl.toml"),
        project.text("envctl.lock"),
        project.generation(),
    )
    assert "bad 1.0" in project.envctl("why", "bad").stdout
    project.envctl("create")


def test_allow_broken_warns(world, project):
    world.main.add("good", "1.0")
    world.main.add("bad", "1.0", code=BROKEN)
    assert "warning: `import bad` fails" in project.create("bad", "--allow-broken").stderr
    project.envctl("add", "good", "--allow-broken")
    assert project.versions() == {"bad": "1.0", "good": "1.0"}


def test_no_trial_imports_nothing_and_locked_repairs_nothing(world, project):
    world.main.add("bad", "0.9")
    world.main.add("bad", "1.0", code=BROKEN)
    said = project.create("bad", "--no-trial").stderr
    assert TRYING not in said and "out of order" not in said
    lock = project.text("envctl.lock")
    said = project.envctl("create", "--locked", "--prefix", "second", status=1).stderr
    assert "`import bad` fails" in said
    assert project.text("envctl.lock") == lock

    findings = project.json("check", "--import", status=1)["findings"]
    assert "out of order" in json.dumps(findings)
    assert project.json("check")["findings"] == []


def test_a_good_verdict_is_remembered_for_the_same_packages_only(world, project):
    world.main.add("good", "1.0")
    world.main.add("other", "1.0")
    assert TRYING in project.create("good").stderr
    second = world.project("second")
    assert TRYING not in second.create("good").stderr
    assert TRYING in second.envctl("add", "other").stderr


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import os; os.kill(os.getpid(), 11)", "SIGSEGV"),
        ("import sys; sys.exit('no licence')", "no licence"),
        ("import os; os._exit(0)", "status 0"),
        ("print 'old'", "SyntaxError"),
        ("raise ValueError('\\udcff\\x1b[2J' + 'x' * 9999)", "ValueError"),
    ],
    ids=["crash", "exit", "vanish", "python2", "garbage"],
)
def test_an_import_that_ends_badly_is_named(world, project, code, words):
    world.main.add("good", "1.0")
    world.main.add("bad", "1.0", code=code)
    said = project.refusal("bad", "good")
    assert "`import bad` fails" in said and words in said
    assert "import good" not in said and "\x1b" not in said and len(said) < 2000


def test_imports_with_bad_manners_are_accepted_in_silence(world, project):
    manners = {
        "loud": "import sys; print('NOISE' * 99999); print('NOISE', file=sys.stderr)",
        "forker": "import os; os.fork()",
        "threader": "import threading; threading.Timer(999, print).start()",
        "mover": "import os; os.chdir('/')",
        "parsing": "import argparse; argparse.ArgumentParser().parse_args()",
        "homely": "import os; open(os.path.expanduser('~/litter'), 'w'); open('litter', 'w')",
    }
    for name, code in manners.items():
        world.main.add(name, "1.0", code=code)
    result = project.create(*manners)
    assert TRYING in result.stderr
    assert "NOISE" not in result.stdout + result.stderr and "warning" not in result.stderr
    assert list(world.root.rglob("litter")) == []


def test_an_import_cannot_write_outside_or_reach_a_server(world, project):
    mark = project.folder / "litter"
    world.main.add("writer", "1.0", code=f"open({str(mark)!r}, 'w')")
    world.main.add("selfish", "1.0", code="open(__path__[0] + '/litter', 'w')")
    with socket.create_server(("127.0.0.1", 0)) as server:
        call = f"import socket; socket.create_connection({server.getsockname()})"
        world.main.add("caller", "1.0", code=call)
        said = project.create("writer", "selfish", "caller").stderr
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert list(world.root.rglob("litter")) == []
    for name in ("writer", "selfish", "caller"):
        assert f"warning: `import {name}`" in said


def test_an_import_may_listen_on_loopback(world, project):
    world.main.add("server", "1.0", code="import socket; socket.create_server(('127.0.0.1', 0))")
    project.create("server")
    assert project.versions() == {"server": "1.0"}


def test_a_process_that_an_import_leaves_behind_is_ended(world, project):
    code = (
        "import fcntl, os, time\nheld = open(__file__)\nfcntl.flock(held, fcntl.LOCK_SH)\n"
        "if os.fork() == 0:\n    os.setsid()\n    time.sleep(90)\n    os._exit(0)"
    )
    world.main.add("daemon", "1.0", code=code)
    assert "warning" not in project.create("daemon").stderr

    def is_free():
        with next(
            project.generation().glob("lib/*/site-packages/daemon/__init__.py")
        ).open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
        return True

    wait_until(is_free)


def test_a_hang_is_a_warning_and_hides_no_other_fault(world, project):
    world.main.add("asleep", "1.0", code="import time; time.sleep(999)")
    world.main.add("bad", "1.0", code=BROKEN)
    said = project.create("asleep", ENVCTL_TRIAL_SECONDS=1).stderr
    assert "warning: `import asleep`" in said and "ENVCTL_TRIAL_SECONDS" in said
    assert "out of order" in project.envctl("add", "bad", status=1, ENVCTL_TRIAL_SECONDS=1).stderr


def test_what_this_node_lacks_is_a_warning_that_names_it(world, project):
    lacks = "raise ImportError('{}: cannot open shared object file: No such file or directory')"
    world.main.add("kernels", "0.9")
    world.main.add("kernels", "1.0", code=lacks.format("libcuda.so.1"))
    world.main.add("ranks", "1.0", code=lacks.format("libmpi.so.40"))
    said = project.create("kernels", "ranks").stderr
    assert "warning: `import kernels` needs" in said and "libcuda.so.1" in said and "MPI" in said
    assert project.versions() == {"kernels": "1.0", "ranks": "1.0"}


def test_the_module_is_found_whatever_the_package_is_called(world, project):
    world.main.add("py-odd", "1.0", files={"odd.py": BROKEN, "tests/__init__.py": ""})
    world.main.add("space-part", "1.0", files={"space/part/__init__.py": BROKEN})
    world.main.add("data", "1.0", files={"data/words.txt": "", "tests/__init__.py": BROKEN})
    said = project.refusal("py-odd", "space-part", "data")
    assert "`import odd` fails" in said and "`import space.part` fails" in said
    assert "import tests" not in said and "import data" not in said


def test_a_command_that_a_release_has_no_code_for_is_not_tried(world, project):
    world.main.add("tool", "1", scripts={"old-tool": "dropped_long_ago.cli:main"})
    said = project.create("tool").stderr
    assert "repair" not in said and "warning" not in said


def test_a_broken_command_is_a_warning(world, project):
    files = {"tool/__init__.py": "", "tool/cli.py": BROKEN}
    world.main.add("tool", "1.0", files=files, scripts={"tool": "tool.cli:main"})
    assert "warning: the command `tool` fails" in project.create("tool").stderr


def test_the_users_own_code_only_warns(project):
    write_tree(project.folder / "mine", {**project_files("mine"), "mine/__init__.py": BROKEN})
    assert "warning: `import mine` fails" in project.create("-e", "mine").stderr


def test_files_and_variables_of_the_user_do_not_sway_the_trial(world, project):
    world.main.add("good", "1.0")
    write_tree(project.folder, {"good.py": BROKEN, "json.py": BROKEN})
    said = project.create("good", PYTHONPATH=project.folder).stderr
    assert TRYING in said and "out of order" not in said


def test_check_import_tries_a_venv_and_changes_nothing(tmp_path):
    venv = Venv(tmp_path)

    def install(name, code, needs=""):
        info = f"{name}-1.0.dist-info"
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{needs}"
        files = {f"{name}.py": code, f"{info}/METADATA": metadata, f"{info}/RECORD": f"{name}.py,,"}
        write_tree(venv.site, files)

    command = ["check", "--python", venv.interpreter]
    install("leaf", "")
    assert venv.json(*command, "--import")["findings"] == []
    install("tool", "from leaf import old", "Requires-Dist: leaf\n")
    assert venv.json(*command)["findings"] == []
    said = venv.envctl(*command, "--import", status=1).stdout
    assert "`import tool` fails" in said and "tool and leaf" in said
    assert list(venv.site.rglob("*.pyc")) == []


def test_a_cache_that_the_project_names_does_not_stop_the_trial(world):
    world.main.add("hub", "1.0", code="import os; os.makedirs(os.getenv('HF_HOME', 'hub'))")
    project = world.project().write(["hub"], '[variables]\nHF_HOME = "{project}/models"')
    said = project.envctl("create").stderr
    assert TRYING in said and "warning" not in said
    assert not (project.folder / "models").exists()
