"""What users stored with a released envctl opens whole. tests/released/make.py saved it."""

import shutil
import subprocess
from pathlib import Path

import pytest
from kit import ROOT, Project, snapshot

pytestmark = pytest.mark.skipif(
    Path("/usr/bin/python3").resolve().name != "python3.11",
    reason="the saved environments are built on /usr/bin/python3, version 3.11",
)

LOCKED = {"tool": "1.0", "low": "1.0", "built": "1.0", "outside": "3.0"}


@pytest.fixture(params=sorted((ROOT / "tests/released").glob("*.tar.xz")), ids=lambda p: p.name)
def saved(request, tmp_path):
    subprocess.run(["tar", "-xpf", request.param, "--no-same-owner", "-C", tmp_path], check=True)
    return tmp_path


def open_project(saved, name="project", **variables):
    """With the saved store and no mirror, unless `variables` say otherwise."""
    return Project(saved / name, **{"ENVCTL_CACHE": saved / "cache", **variables})


def copy_of_project_files(saved, **variables):
    project = open_project(saved, "copy", **variables)
    for name in ("envctl.toml", "envctl.lock"):
        shutil.copy(saved / "project" / name, project.folder)
    return project


def versions(project):
    return {each["name"]: each["version"] for each in project.json("list")["packages"]}


def assert_whole(project):
    assert project.envctl("run", "tool").stdout == "tool ran\n"
    code = "import low, built, outside; print(low.VERSION, built.VERSION, outside.VERSION)"
    assert project.python(code) == "1.0 1.0 3.0"
    assert LOCKED.items() <= versions(project).items()
    project.envctl("check")
    project.envctl("verify")


def test_an_environment_runs_with_nothing_else_and_is_not_rewritten(saved):
    for name in ("cache", "mirror", "manifest"):
        shutil.rmtree(saved / name)
    project = open_project(saved)
    before = snapshot(project.generation())
    assert_whole(project)
    assert before.items() <= snapshot(project.generation()).items()


def test_an_environment_is_changed_rolled_back_and_cleaned(saved):
    project = open_project(saved, ENVCTL_MIRROR=saved / "mirror")
    first, second = (project.prefix / name for name in ("g1", "g2"))
    project.envctl("rollback")
    assert project.generation() == first and "built" not in versions(project)
    project.envctl("rollback", "g2")
    project.envctl("add", "spare", "--offline")
    assert_whole(project)
    project.envctl("gc", "--keep", "0")
    assert not first.exists() and not second.exists()
    assert_whole(project)


@pytest.mark.parametrize("origin", ["store", "mirror"])
def test_a_lock_is_installed_from(saved, origin):
    empty_store = {"ENVCTL_CACHE": saved / "empty", "ENVCTL_MIRROR": saved / "mirror"}
    project = copy_of_project_files(saved, **(empty_store if origin == "mirror" else {}))
    before = snapshot(project.folder)
    assert "Building" not in project.envctl("create", "--locked", "--offline").stderr
    assert_whole(project)
    assert before.items() <= snapshot(project.folder).items()


def test_a_project_file_and_manifest_are_solved_again(saved):
    project = copy_of_project_files(saved, ENVCTL_MIRROR=saved / "mirror")
    project.envctl("remove", "outside", "--offline")
    (project.folder / "envctl.lock").unlink()
    project.envctl("create", "--offline")
    found = versions(project)
    assert (found["tool"], found["low"], found["built"]) == ("1.0", "1.0", "1.0")


def test_a_target_file_means_what_it_meant(saved):
    project = open_project(saved, "new", ENVCTL_MIRROR=saved / "mirror")
    options = ["--base", "/usr/bin/python3", "--manifest", "../manifest", "--offline"]
    project.envctl("create", *options, "--target", "../cluster.toml", "low")

    def target_of(folder):
        return (folder / "envctl.lock").read_text().split("[target]")[1].split("[[")[0]

    assert "sm_89" in target_of(project.folder)
    assert target_of(project.folder) == target_of(saved / "project")


def test_a_pack_is_unpacked(saved):
    project = copy_of_project_files(saved, ENVCTL_CACHE=saved / "empty")
    project.envctl("unpack", saved / "env.tar.zst", project.prefix)
    assert_whole(project)
