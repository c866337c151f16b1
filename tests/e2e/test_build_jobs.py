"""Builds share the cores, show their progress, leave no process behind, and go on after a kill."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from kit import ENVCTL, wait_until
from sources import add_recipe, extension, project_files, write_tree


@pytest.fixture
def meeting():
    """A folder that builds may write, in spite of their sandbox."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


def meet(folder, mine, theirs):
    """Shell code that ends well only if the other party runs at the same time."""
    wait = f"for i in $(seq 400); do [ -e {folder}/{theirs} ] && exit; sleep .05; done; exit 1"
    return f"touch {folder}/{mine}; ({wait})"


def shell(code):
    return f"import subprocess; subprocess.run({code!r}, shell=True, check=True)"


def create(site, *specs, **options):
    project = site.project()
    return project, project.envctl(*site.create_arguments(*specs), **options).stderr


def start(site, *specs, **variables):
    project = site.project()
    command = list(map(str, [ENVCTL, *site.create_arguments(*specs)]))
    variables = {**project.variables, **variables}
    return subprocess.Popen(
        command,
        cwd=project.folder,
        env=variables,
        start_new_session=True,
        # A shell's background job ignores SIGINT, and so would envctl if the tests run as one.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_independent_packages_are_built_side_by_side_and_dependents_after(site, meeting):
    for mine, theirs in ("ab", "ba"):
        add_recipe(site, mine, project_files(mine, code=shell(meet(meeting, mine, theirs))))
    add_recipe(site, "c", project_files("c", code="import a, b"), depends=["a", "b"])
    project, _ = create(site, "c", ENVCTL_JOBS=2)
    project.python("import a, b, c")


def test_a_build_does_not_wait_for_what_it_needs_only_to_run(site, meeting):
    add_recipe(site, "a", project_files("a", code=shell(meet(meeting, "a", "b"))))
    files = project_files("b", code=shell(meet(meeting, "b", "a")))
    add_recipe(site, "b", files, 'run-only = ["a"]', depends=["a"])
    project, _ = create(site, "b", ENVCTL_JOBS=2)
    project.python("import a, b")


def test_one_failure_ends_the_other_builds(site, meeting):
    add_recipe(site, "a", project_files("a", code=shell(meet(meeting, "a", "b") + "; sleep 600")))
    add_recipe(site, "b", project_files("b", code=shell(meet(meeting, "b", "a") + "; exit 9")))
    _, said = create(site, "a", "b", status=1, ENVCTL_JOBS=2)
    assert "cannot build b 1.0" in said and "cannot build a" not in said


def with_compiler(site, script):
    """A PATH on which gcc first runs this shell code for each file that it compiles."""
    gcc = f'#!/bin/sh\ncase " $* " in *" -c "*) {script} || exit;; esac\n'
    gcc += f'exec {shutil.which("gcc")} "$@"\n'
    folder = write_tree(site.root / "compilers", {"gcc": gcc})
    (folder / "gcc").chmod(0o755)
    (folder / "g++").symlink_to(shutil.which("g++"))
    return f"{folder}:{os.environ['PATH']}"


def setuptools_project(name, modules):
    listed = ", ".join(f"Extension({each!r}, [{each + '.c'!r}])" for each in modules)
    script = (
        f"from setuptools import *\nsetup(name={name!r}, version='1.0', ext_modules=[{listed}])"
    )
    return {"setup.py": script, **{f"{each}.c": extension(each) for each in modules}}


def test_the_extensions_of_one_package_are_built_side_by_side_and_counted(site, meeting):
    add_recipe(site, "pair", setuptools_project("pair", "ab"), depends=["gcc", "setuptools"])
    both = f'case "$*" in *a.c*) {meet(meeting, "a", "b")};; *) {meet(meeting, "b", "a")};; esac'
    project, said = create(site, "pair", ENVCTL_JOBS=2, PATH=with_compiler(site, both))
    assert project.python("import a, b; print(a.answer() + b.answer())") == "84"
    assert "Compiling pair" in said and "Built pair 1.0 (2 files)" in said
    assert "trying the extensions" not in next(site.cache.glob("**/logs/*.log")).read_text()


def test_compilers_of_all_builds_together_keep_to_the_memory(site, meeting):
    for name in ("p", "q"):
        files = setuptools_project(name, [name + "1", name + "2"])
        add_recipe(site, name, files, "job-memory-gb = 9999", ["gcc", "setuptools"])
    alone = f"mkdir {meeting}/only && sleep .5 && rmdir {meeting}/only"
    project, _ = create(site, "p", "q", ENVCTL_JOBS=4, PATH=with_compiler(site, alone))
    project.python("import p1, p2, q1, q2")


def test_a_terminal_shows_files_done_of_the_total(site):
    add_recipe(site, "three", setuptools_project("three", "abc"), depends=["gcc", "setuptools"])
    rules = "all: x.o y.o\n%.o: %.c\n\t$(CC) -c $<\n"
    recipe = 'step = [{ kind = "make" }]\ninstall = [{ from = "*.o", to = "share" }]'
    add_recipe(
        site, "made", {"Makefile": rules, "x.c": "", "y.c": ""}, recipe, ["gcc", "conda::make"]
    )
    spawn = "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]) != 0)"
    command = ["python3", "-c", spawn, ENVCTL, *site.create_arguments("three", "made")]
    shown = site.project().execute(*command, TERM="xterm", ENVCTL_JOBS=1).stdout
    assert "1 of 2 files" in shown and "2 of 3 files" in shown


@pytest.mark.parametrize(
    ("kill", "number"),
    [(os.kill, signal.SIGTERM), (os.kill, signal.SIGKILL)]
    + [(os.killpg, signal.SIGINT), (os.killpg, signal.SIGKILL)],
)
def test_a_killed_build_leaves_no_process_and_gc_clears_its_folders(site, meeting, kill, number):
    # As ninja's compilers, this one is in no process group of envctl's.
    daemon = (
        f"setsid sh -c 'echo $$ >{meeting}/new; mv {meeting}/new {meeting}/pid; exec sleep 600'"
    )
    add_recipe(site, "doomed", project_files("doomed", code=shell(daemon)))
    temporary = site.root / "tmp"
    temporary.mkdir()
    envctl = start(site, "doomed", TMPDIR=str(temporary))
    wait_until((meeting / "pid").exists)
    kill(envctl.pid, number)
    assert envctl.wait() != 0
    wait_until(lambda: not is_running(int((meeting / "pid").read_text())))

    assert list(temporary.glob("envctl-*/doomed")) and list(
        site.cache.glob("*/caches/builds/*/env")
    )
    site.project().envctl("gc", TMPDIR=temporary)
    assert not list(temporary.glob("envctl-????????????????"))
    assert not list(site.cache.glob("*/caches/builds/*/env"))


def test_a_killed_build_goes_on_from_its_last_object_in_another_tmpdir(site, meeting):
    add_recipe(site, "long", setuptools_project("long", "abcd"), depends=["gcc", "setuptools"])
    stall = f"[ -e {meeting}/stalled ] || {{ touch {meeting}/stalled; sleep 600; }}"
    note = f"for w; do case $w in *.c) echo $w >>{meeting}/log;; esac; done"
    path = with_compiler(site, f'{{ {note}; case "$*" in *c.c*) {stall};; esac; }}')
    envctl = start(site, "long", PATH=path, ENVCTL_JOBS="1")
    wait_until((meeting / "stalled").exists)
    envctl.kill()
    envctl.wait()

    (site.root / "job").mkdir()
    project, _ = create(site, "long", PATH=path, ENVCTL_JOBS=1, TMPDIR=site.root / "job")
    project.python("import a, b, c, d")
    assert (meeting / "log").read_text().split() == ["a.c", "b.c", "c.c", "c.c", "d.c"]
    assert not list(site.cache.glob("*/caches/builds/*"))


def test_a_dry_run_says_what_it_would_build_and_for_how_long(site):
    add_recipe(site, "big", project_files("big"), "cost = { files = 50, minutes = 600 }", ["gcc"])
    project, said = create(site, "big", "--dry-run", ENVCTL_JOBS=2)
    assert "Would build big 1.0: about 5 hours on this node" in said
    (planned,) = project.json(*site.create_arguments("big", "--dry-run"), ENVCTL_JOBS=1)["builds"]
    assert (planned["name"], planned["seconds"]) == ("big", 36000)
    create(site, "big")
    assert "Would build" not in create(site, "big", "--dry-run")[1]


def test_build_fills_the_store_and_makes_no_environment(site):
    add_recipe(site, "made", project_files("made"))
    project, _ = create(site, "made")
    shutil.rmtree(project.prefix)
    store = {"ENVCTL_CACHE": site.root / "other"}
    assert "Building made" in project.envctl("build", **store).stderr
    assert not project.prefix.exists()
    project.envctl("gc", **store)
    assert "Building" not in project.envctl("create", **store).stderr


def test_gc_keeps_what_each_build_command_made(site):
    for name in "ab":
        add_recipe(site, name, project_files(name))
    project = site.create("a", "b")
    shutil.rmtree(project.prefix)
    shutil.rmtree(site.cache)
    for words in (["build", "a"], ["build", "b"], ["gc"]):
        project.envctl(*words)
    assert "Building" not in project.envctl("create").stderr
