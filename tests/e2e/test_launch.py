"""`run`, the launchers and Python's start-up support, over the tests' own Python."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from kit import ENVCTL, Site, make_wheel

TOOL = (
    "import sys\nVERSION = 1\ndef main():\n    print(sys.executable, sys.argv[1:])\n    return 3\n"
)


def create(site):
    site.add_wheel("tool", "1", files={"tool.py": TOOL}, scripts={"tool": "tool:main"})
    return site.create("tool")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return create(Site(tmp_path_factory.mktemp("shared")))


@pytest.fixture
def project(site):
    return create(site)


def files_of(folder):
    return {
        path: path.stat().st_size
        for path in folder.rglob("*")
        if path.is_file() and path.parent.name != "hints"
    }


def test_status_input_and_options_pass_through(shared):
    result = shared.envctl("run", "tool", "--help", "--prefix", status=3)
    assert result.stdout == f"{shared.generation()}/bin/python ['--help', '--prefix']\n"
    assert shared.envctl("run", "--", "cat", stdin="text").stdout == "text"
    assert "no-such" in shared.envctl("run", "no-such", status=127).stderr
    assert "CMD" in shared.envctl("run", status=2).stderr
    assert "g1" in shared.envctl("run", "--generation", "g9", "true", status=1).stderr


def test_run_becomes_its_command(shared):
    code = "import time; print(flush=True); time.sleep(60)"
    command = [ENVCTL, "run", "--prefix", shared.prefix, "python", "-c", code]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd="/") as process:
        process.stdout.readline()
        name = Path(f"/proc/{process.pid}/comm").read_text()
        process.terminate()
    assert name == "python\n"
    assert process.returncode == -signal.SIGTERM


def test_shell_and_run_work_from_a_sub_folder(shared):
    script = f"mkdir -p a/b && cd a/b && '{ENVCTL}' run which tool && '{ENVCTL}' shell"
    result = shared.execute("sh", "-c", script, stdin="which tool", SHELL="/bin/sh")
    assert result.stdout.split() == [f"{shared.generation()}/bin/tool"] * 2


def test_envctl_itself_is_out_of_the_loaders_reach(shared, tmp_path):
    for name in ("libc.so.6", "libcurl.so.4"):
        (tmp_path / name).write_text("broken")
    result = shared.envctl("--version", LD_LIBRARY_PATH=tmp_path, LD_PRELOAD=tmp_path / "libc.so.6")
    assert result.stderr == ""


def test_host_children_see_only_the_users_loader_variables(shared):
    code = "import subprocess; subprocess.run('/usr/bin/env')"
    lines = shared.python(code, LD_LIBRARY_PATH="/site/mpi").splitlines()
    assert [line for line in lines if line.startswith("LD_")] == ["LD_LIBRARY_PATH=/site/mpi"]


def test_other_pythons_packages_are_dropped_and_sources_stay(shared, tmp_path):
    for folder, module in (("site-packages", "tool"), ("src", "mine")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"{module}.py").write_text("VERSION = 2")
    output = shared.python(
        "import mine, site, tool; print(mine.VERSION, tool.VERSION, site.ENABLE_USER_SITE)",
        PYTHONPATH=f"{tmp_path}/site-packages:{tmp_path}/src",
        PYTHONHOME=tmp_path,
    )
    assert output == "2 1 False"


def test_jit_caches_are_local_and_private_unless_the_user_chose(shared, tmp_path):
    code = "import json, os; print(json.dumps(dict(os.environ)))"
    seen = json.loads(shared.python(code, SLURM_TMPDIR=tmp_path, TORCH_EXTENSIONS_DIR="/mine"))
    folder = tmp_path / f"envctl-{os.geteuid()}"
    assert seen["TRITON_CACHE_DIR"].startswith(f"{folder}/")
    assert seen["TORCH_EXTENSIONS_DIR"] == "/mine"
    assert folder.stat().st_mode & 0o777 == 0o700


def test_a_copy_works_at_an_awkward_path(shared, tmp_path):
    copy = tmp_path / ("x" * 150) / ("a b:c" + "y" * 150)
    shutil.copytree(shared.prefix, copy)
    result = shared.execute("env", "-i", copy / "bin/tool", status=3)
    assert result.stdout == f"{copy}/g1/bin/python []\n"
    shared.envctl("run", "--prefix", copy, "sh", "-c", "tool", status=3)


@pytest.mark.parametrize(
    "words",
    [
        "pip install --break-system-packages six",
        "python -I -m pip install --user six",
        "python -m pip --isolated install --root / six",
        "pip install --target {generation}/lib six",
        "pip uninstall -y tool",
    ],
)
def test_pip_never_writes_into_a_generation(shared, words):
    before = files_of(shared.prefix)
    command = words.format(generation=shared.generation()).split()
    error = shared.envctl("run", *command, status=1).stderr
    assert "envctl add six" in error or "envctl remove tool" in error
    assert files_of(shared.prefix) == before


def test_pip_still_reads_and_installs_elsewhere(shared, tmp_path):
    wheel = make_wheel(tmp_path, "extra", "1")
    assert "tool" in shared.envctl("run", "pip", "list").stdout
    shared.envctl("run", "pip", "install", "--target", tmp_path / "out", wheel)
    assert (tmp_path / "out/extra").is_dir()


def test_an_edited_source_wins_over_its_bytecode(project):
    (source,) = project.generation().glob("lib/*/site-packages/tool.py")
    source.unlink()
    source.write_text("VERSION = 2")
    assert project.python("import tool; print(tool.VERSION)") == "2"


def test_a_job_can_stay_on_its_generation(site, project):
    site.add_wheel("extra", "1")
    project.envctl(*site.create_arguments("tool", "extra"))
    project.python("import extra")
    project.envctl("run", "--generation", "g1", "python", "-c", "import extra", status=1)


def test_run_says_when_the_project_has_moved_on(project):
    assert project.envctl("run", "true").stderr == ""
    with open(project.folder / "envctl.toml", "a") as file:
        file.write("# edited\n")
    assert "envctl create" in project.envctl("run", "true").stderr


def test_a_preload_reaches_python_alone_and_must_be_there(site, tmp_path):
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libshim.so"]
    subprocess.run(command, input=b"int getppid(void) { return 7; }", check=True)
    files = {"shim/libshim.so": (tmp_path / "libshim.so").read_bytes()}
    layout = '[package.layout]\npreload = ["libshim.so"]\nlibraries = ["{site}/shim"]'
    site.add_wheel("shim", "1", facts=layout, files=files)
    project = site.create("shim")
    code = (
        "import ctypes.util, os; os.system('grep -c libshim /proc/self/maps');"
        "print(os.getppid(), ctypes.util.find_library('shim'))"
    )
    assert project.python(code).split() == ["0", "7", "libshim.so"]
    next(project.generation().rglob("libshim.so")).unlink()
    assert "libshim.so" in project.envctl("run", "python", "-V", status=1).stderr
