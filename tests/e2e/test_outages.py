"""An index that is down, a refused login and a full disk, at every step of a repair."""

import errno
import itertools
import shutil
import subprocess
import sys

import pytest
from index_server import World
from kit import ENVCTL

ADD = [ENVCTL, "add", "paper", "--no-bytecode"]


@pytest.fixture
def world(tmp_path):
    with World(tmp_path) as world:
        world.main.add("base-tool", "1.0")
        world.main.add("leaf", "1.1", "2021-01-01", "old = 1")
        world.main.add("leaf", "2.0", "2023-01-01")
        world.main.add("paper", "1.0", "2021-06-01", "from leaf import old", requires=["leaf"])
        yield world


@pytest.fixture
def project(world):
    project = world.project()
    project.create("base-tool")
    shutil.copytree(world.root / "cache", world.root / "first-cache", symlinks=True)
    return project


def state(project):
    return project.text("envctl.toml"), project.text("envctl.lock"), project.generation()


def add_afresh(world, project, number, *wrapper):
    cache = shutil.copytree(
        world.root / "first-cache", world.root / f"cache-{number}", symlinks=True
    )
    return project.execute(*wrapper, *ADD, status=None, ENVCTL_CACHE=cache)


def assert_stopped(result, cause):
    error = result.stderr.partition("error: ")[2]
    assert result.returncode == 1 and cause in error, result.stderr
    assert "would not work" not in error and "there is no package" not in error, result.stderr


def sweep(project, results):
    """Checks each failure, up to the first success."""
    before, in_repair = state(project), 0
    for cause, result in results:
        if result.returncode == 0:
            break
        assert_stopped(result, cause)
        assert state(project) == before and not list(project.prefix.glob(".draft-*"))
        in_repair += "Looking for a repair" in result.stderr
    assert in_repair > 0 and project.versions()["leaf"] == "1.1"


def strides(quick):
    return pytest.mark.parametrize(
        "stride", [quick, pytest.param(max(1, quick // 10), marks=pytest.mark.full)]
    )


@strides(5)
@pytest.mark.parametrize("status", [503, 401])
def test_an_index_that_fails_from_any_request_on(world, project, status, stride):
    def add(answered):
        index = world.main
        index.requests.clear()
        index.on_request = lambda: setattr(
            index, "status", status if len(index.requests) > answered else None
        )
        return str(status), add_afresh(world, project, answered)

    sweep(project, map(add, itertools.count(0, stride)))


@strides(70)
def test_a_disk_that_is_full_from_any_of_our_writes_on(world, project, saboteur, stride):
    def add(call):
        return "No space", add_afresh(world, project, call, saboteur, "full", call, errno.ENOSPC)

    sweep(project, map(add, itertools.count(1, stride)))


@strides(12)
def test_a_small_store_that_uv_and_pip_fill_too(world, project, stride):
    if subprocess.run(["unshare", "-Urm", "true"], check=False).returncode:
        pytest.skip("no user namespaces")
    disk = world.root / "disk"
    disk.mkdir()

    # Given no source, a remount repeats the old `uid=`, which the namespace does not know.
    def add(pages):
        script = f"""mount -t tmpfs none {disk} && cp -a {world.root}/first-cache/. {disk}
            size=$(($(du -sk {disk} | cut -f1) + 4 * {pages}))
            mount -o remount,size=${{size}}k none {disk} && exec "$@" """
        command = ["unshare", "-Urm", "sh", "-c", script, "sh", *ADD]
        return "No space", project.execute(*command, status=None, ENVCTL_CACHE=disk)

    sweep(project, map(add, itertools.count(0, stride)))


def calls_of_pip(project, *packages):
    """Creates the environment, and gives the command line of each pip that it starts."""
    log = project.folder / "pip.log"
    pip = project.folder / "wrapper/pip3"
    pip.parent.mkdir()
    pip.write_text(f'#!/bin/sh\necho "$*" >>{log}\nexec {sys.executable} -m pip "$@"\n')
    pip.chmod(0o755)
    project.create(*packages, PATH=f"{pip.parent}:{project.variables['PATH']}")
    return log.read_text().splitlines()


def test_wheels_are_unpacked_straight_from_pips_connection(world):
    project = world.project()
    (call,) = calls_of_pip(project, "base-tool", "leaf")
    assert "--requirement" not in call
    assert project.versions() == {"base_tool": "1.0", "leaf": "2.0"}


def test_one_failed_request_for_a_wheel_is_made_again(world):
    index, project = world.main, world.project(PIP_RETRIES=1)

    def fail_once():
        wheels = [each for each in index.requests if each.endswith(".whl")]
        index.status = 503 if wheels == index.requests[-1:] else None

    index.on_request = fail_once
    assert len(calls_of_pip(project, "base-tool", "leaf")) == 2
    assert project.versions() == {"base_tool": "1.0", "leaf": "2.0"}
