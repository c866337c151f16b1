"""Start hints make a start quicker, and change nothing else."""

import json
import os
import shutil
import subprocess

import pytest
from kit import ENVCTL, ROOT, wait_until

MODULES = {f"big/m{n}.py": f"def value():\n    return {n}\n" for n in range(300)}
MODULES["big/__init__.py"] = "".join(f"from . import m{n}\n" for n in range(100))
PROGRAM = (
    "import big, inspect; print(big.m50.value(), inspect.getsource(big.m50.value).split()[-1])"
)
ALL = "import big; [__import__(f'big.m{n}') for n in range(300)]"
OPENED = (
    "import sys; seen = []\n"
    "sys.addaudithook(lambda event, what: event == 'open' and seen.append(str(what[0])))\n"
    "{}\nprint(sum('big/__pycache__' in each for each in seen))"
)


@pytest.fixture
def project(site, either_python, tmp_path):
    site.add_wheel("big", "1.0", files=MODULES)
    made = either_python("project", "big", XDG_CACHE_HOME=tmp_path / "user-cache")
    made.hints = made.generation() / "envctl/hints"
    made.big = next(made.generation().glob("lib/python*/site-packages/big"))
    return made


def opened(project, code, **variables):
    return int(project.python(OPENED.format(code), **variables))


def replace(file, text):
    file.unlink()
    file.write_text(text)


def test_the_trial_and_earlier_runs_spare_opening_bytecode(project):
    assert opened(project, "import big") < 10
    assert opened(project, ALL, RANK="1") >= 200
    assert opened(project, ALL) >= 200
    assert opened(project, ALL) < 10
    project.envctl("verify")


def test_a_job_that_is_killed_has_left_a_hint(project):
    shutil.rmtree(project.hints)
    code = f"{ALL}\nimport os; os.environ.get('DIE') and os.kill(os.getpid(), 9)"
    project.python(OPENED.format(code), DIE=1, status=-9)
    assert opened(project, code) < 100


def test_edits_new_modules_and_the_projects_own_take_effect(project):
    assert project.python(PROGRAM) == "50 50"
    project.execute("sed", "-i.bak", "s/50/77/", project.big / "m50.py")
    assert project.python(PROGRAM) == "77 77"
    (project.big / "m50.py.bak").rename(project.big / "m50.py")
    project.hints.rename(project.folder / "aside")
    assert project.python(PROGRAM) == "50 50"
    # As `rsync -a` or `mv` would leave it: of the same size, and older than the environment.
    replace(project.big / "m50.py", "def value():\n    return 88\n")
    os.utime(project.big / "m50.py", (1e9, 1e9))
    assert project.python(PROGRAM) == "88 88"
    project.envctl("verify", "--repair")
    assert project.python(PROGRAM) == "50 50"
    (project.big / "new.py").write_text("")
    project.envctl("create")
    project.python(f"{PROGRAM}; import big.new")
    (project.folder / "big.py").write_text("print('mine')")
    assert project.python("import json, argparse, big") == "mine"


def test_a_damaged_hint_costs_only_time(project):
    hint = project.hints / "import-big"
    whole = hint.read_bytes()
    for at in range(0, len(whole), len(whole) // 8):
        for damaged in (whole[:at], whole[:at] + bytes(4000) + whole[at + 4000 :]):
            hint.unlink()
            hint.write_bytes(damaged)
            assert project.python(PROGRAM, RANK="1") == "50 50"


def test_no_hint_holds_the_users_own_code_or_keeps_a_file_open(project):
    project.variables["PYTHONPATH"] = str(project.folder / "my-packages")
    (project.folder / "my-packages").mkdir()
    for number in range(50):
        (project.folder / f"my-packages/mine{number}.py").write_text("SECRET = 'hunter2'")
    code = (
        f"{ALL}; [__import__(f'mine{{n}}') for n in range(50)]; print(open('/dev/null').fileno())"
    )
    assert [project.python(code) for _ in range(2)] == ["3", "3"]
    assert len(list(project.hints.iterdir())) > 1
    assert not any(b"hunter2" in each.read_bytes() for each in project.hints.iterdir())


needs_fuse = pytest.mark.skipif(
    os.geteuid() != 0 or not all(map(os.path.exists, ["/dev/fuse", "/usr/include/fuse3"])),
    reason="needs root, FUSE and libfuse3",
)


@needs_fuse
def test_on_a_read_only_network_file_system_the_user_keeps_hints(project, tmp_path):
    script = 'cc "$0" $(pkg-config --cflags --libs fuse3) -o "$1"'
    project.execute("sh", "-c", script, ROOT / "bench/slowfs.c", tmp_path / "slowfs")

    def cold_start(code):
        place, report = project.prefix, tmp_path / "counts"
        with subprocess.Popen([tmp_path / "slowfs", place, place, "100", report]):
            try:
                wait_until(lambda: os.path.ismount(place))
                project.execute(ENVCTL, "run", "python", "-c", code)
            finally:
                project.execute("umount", "--lazy", place)
        return json.loads(report.read_text())

    first, second = cold_start(ALL), cold_start(ALL)
    assert second["metadata"] < first["metadata"] - 300
    # This uses none of what the hint lists after its first modules, so only a helper looks them up.
    early = f"import big, os, time\nif os.path.exists('stop'): time.sleep(1); os._exit(0)\n{ALL}"
    cold_start(early)
    (project.folder / "stop").touch()
    assert cold_start(early)["lookups"] > 300


def test_a_package_that_scans_its_sources_gets_them_as_they_are_now(site):
    scanner = (
        "import os\ndef scan(folder):\n    with os.scandir(folder) as entries:\n"
        "        found = [each.path for each in entries if not each.is_dir()]\n"
        "    return sorted(open(each, encoding='utf-8').read() for each in found)"
    )
    files = {f"transformers/models/m{n}.py": f"# {n}\r\n" for n in range(50)}
    site.add_wheel("scans", "1.0", files={**files, "transformers/utils/import_utils.py": scanner})
    project = site.create("scans")
    folder = next(project.generation().rglob("models"))
    code = (
        "import sys; opens = []\n"
        "sys.addaudithook(lambda e, a: e == 'open' and opens.append(a[0]))\n"
        f"from transformers.utils.import_utils import scan; texts = scan('{folder}')\n"
        "print(len(texts), repr(texts[0]), sum('/models/' in str(each) for each in opens))"
    )
    assert [project.python(code) for _ in range(2)] == ["50 '# 0\\n' 50", "50 '# 0\\n' 0"]
    replace(folder / "m0.py", "# !\r\n")
    (folder / "new.py").write_text("new")
    assert project.python(code) == "51 '# !\\n' 2"


def test_importing_works_under_a_programs_mocks(project):
    project.python(
        "from unittest.mock import patch, mock_open\n"
        "with patch('os.stat'), patch('os.scandir'), patch('builtins.open', mock_open()) as o:\n"
        "    import big\nassert not o.called and big.m7.value() == 7"
    )
