"""gdb and py-spy see the real Python, and nothing that makes them see it reaches a child."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from kit import ENVCTL

CRASH = "import ctypes; ctypes.string_at(0)"
WAIT = "def stuck_here():\n print(flush=True); input()\nstuck_here()"
needs_gdb = pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")


@contextlib.contextmanager
def waiting(project, *command, **variables):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    variables = {**project.variables, **variables}
    with subprocess.Popen(command, cwd=project.folder, env=variables, **pipes) as process:
        process.stdout.readline()
        yield process.pid
        process.kill()


def test_the_process_is_python_under_its_own_name_and_variables(site):
    files = {"tool.py": "def main():\n    print(flush=True)\n    input()"}
    site.add_wheel("tool", "1", files=files, scripts={"tool": "tool:main"})
    project = site.create("tool")
    with waiting(project, ENVCTL, "run", "tool", "x", LD_LIBRARY_PATH="/site") as pid:
        process = Path(f"/proc/{pid}")
        assert not os.readlink(process / "exe").startswith(str(project.prefix))
        assert (process / "comm").read_text() == "tool\n"
        assert "/bin/python /" in (process / "cmdline").read_text().replace("\0", " ")
        entries = (process / "environ").read_text().split("\0")
    assert [each for each in entries if "LD_" in each[:3] or "HIDDEN" in each] == [
        "LD_LIBRARY_PATH=/site"
    ]


@pytest.mark.parametrize("options", ["", "-I", "-S", "-E"])
def test_the_users_preloads_and_arguments_are_all_that_python_sees(site, options):
    project = site.create()
    code = (
        "import os, sys; print(sys.argv[1:], sys.flags.no_user_site, flush=True); os.system('env')"
    )
    command = ["run", "python", *options.split(), "-c", code, "a", ""]
    first, *lines = project.envctl(*command, LD_PRELOAD="libm.so.6").stdout.splitlines()
    assert first == "['a', ''] 1"
    assert [each for each in lines if "LD_PRELOAD" in each or "ENVCTL_PROC" in each] == [
        "LD_PRELOAD=libm.so.6"
    ]


def test_without_the_start_up_library_python_still_runs_and_leaks_nothing(site):
    project = site.create()
    (project.generation() / "envctl/startup.so").unlink()
    code = "import os, sys; print(sys.argv, os.environ.get('LD_PRELOAD'))"
    assert project.python(code) == "['-c'] None"


@pytest.fixture(scope="module", params=["host's glibc", "private glibc"])
def profiled(request, real_project):
    project = real_project("profiled")
    project.envctl("create", "--no-bytecode", "py-spy")
    if request.param == "private glibc":
        # As on a node whose glibc is older than the lock needs.
        config = project.generation() / "envctl/loader.conf"
        lines = [each for each in config.read_text().splitlines() if "least-glibc" not in each]
        config.unlink()
        config.write_text("\n".join([lines[0], "least-glibc\t2.39", *lines[1:], ""]))
        if "envctl/glibc" not in project.python("print(open('/proc/self/maps').read())"):
            pytest.skip("this host's glibc is no older than the private one")
    return project


def backtrace(project, *arguments):
    command = ["gdb", "-q", "-batch", "-nx", *arguments]
    result = project.execute(*command, status=None, DEBUGINFOD_URLS="")
    return result.stdout + result.stderr


@pytest.mark.real
@needs_gdb
@pytest.mark.full
def test_gdb_starts_it(profiled):
    commands = ["-ex", "run", "-ex", "sharedlibrary", "-ex", "bt"]
    said = backtrace(profiled, *commands, "--args", ".envctl/bin/python", "-c", CRASH)
    assert "string_at" in said and "_PyEval_EvalFrame" in said, said


@pytest.mark.real
@needs_gdb
@pytest.mark.full
def test_gdb_attaches_and_reads_a_core(profiled):
    with waiting(profiled, ENVCTL, "run", "python", "-c", WAIT) as pid:
        program = os.readlink(f"/proc/{pid}/exe")
        said = backtrace(profiled, "-p", pid, "-ex", "bt", "-ex", "gcore core")
    assert "_PyEval_EvalFrame" in said, said
    said = backtrace(profiled, program, "core", "-ex", "bt")
    assert "_PyEval_EvalFrame" in said, said


@pytest.mark.real
@pytest.mark.full
def test_py_spy_attaches_and_starts_it(profiled):
    with waiting(profiled, ENVCTL, "run", "python", "-c", WAIT) as pid:
        assert "stuck_here" in profiled.envctl("run", "py-spy", "dump", "--pid", pid).stdout
    code = "import time\ndef busy_here():\n while time.process_time() < 1: pass\nbusy_here()"
    record = ["record", "--format", "raw", "-o", "stacks", "--", "python", "-c", code]
    profiled.envctl("run", "py-spy", *record, status=None)
    assert "busy_here" in (profiled.folder / "stacks").read_text()
