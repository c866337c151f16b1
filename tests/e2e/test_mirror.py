"""A mirror serves a node that has no network, no store and no package client."""

import shutil
import subprocess

import pytest
from kit import ENVCTL, EXAMPLE, Project, losses, make_wheel

BACKEND = """
import helper, shutil

def build_wheel(folder, *_, **__):
    print(helper.VERSION)
    shutil.copy("made-1.0-py3-none-any.whl", folder)
    return "made-1.0-py3-none-any.whl"
"""
PYPROJECT = """
[build-system]
requires = ["helper"]
build-backend = "backend"
backend-path = ["."]

[project]
name = "made"
version = "1.0"
"""


def create_offline(project, mirror, folder, status=0):
    node = Project(folder, ENVCTL_CACHE=folder / "store", ENVCTL_MIRROR=mirror)
    for name in ("envctl.toml", "envctl.lock"):
        shutil.copy(project.folder / name, node.folder)
    cut_off = ["unshare", "--net", "--map-current-user"]
    if subprocess.run([*cut_off, "true"], check=False).returncode:
        cut_off = []
    command = [*cut_off, "env", "PATH=/nonexistent", ENVCTL, "create", "--locked", "--offline"]
    return node, node.execute(*command, status=status)


def test_files_from_the_manifest_and_from_pip_are_saved(site, tmp_path):
    site.add_wheel("known", "1.0")
    make_wheel(site.index, "other", "2.0")
    project = site.create("known", "other")
    project.envctl("mirror", tmp_path / "saved")
    node, _ = create_offline(project, tmp_path / "saved", tmp_path / "node")
    assert node.python("import known, other; print(other.VERSION)") == "2.0"


def test_a_damaged_file_is_refused_and_then_mended(site, tmp_path):
    wheel = site.add_wheel("known", "1.0")
    project = site.create("known")
    project.envctl("mirror", tmp_path / "saved")
    (tmp_path / "saved/pypi" / wheel.name).write_bytes(b"cut")
    _, refusal = create_offline(project, tmp_path / "saved", tmp_path / "node", status=1)
    assert wheel.name in refusal.stderr
    project.envctl("mirror", tmp_path / "saved")
    create_offline(project, tmp_path / "saved", tmp_path / "node")


def test_the_packages_that_a_build_needs_are_saved_too(site, tmp_path):
    site.add_wheel("helper", "1.0")
    source = Project(tmp_path / "source")
    make_wheel(source.folder, "made", "1.0")
    (source.folder / "backend.py").write_text(BACKEND)
    (source.folder / "pyproject.toml").write_text(PYPROJECT)
    commit = "git -c user.name=a -c user.email=a@example.org commit -qm a"
    source.execute("sh", "-ec", f"git init -q; git add .; {commit}")
    project = site.create(f"made @ git+{source.folder.as_uri()}")
    project.envctl("mirror", tmp_path / "saved")
    shutil.rmtree(source.folder)
    shutil.rmtree(tmp_path / "saved" / "builds")
    node, _ = create_offline(project, tmp_path / "saved", tmp_path / "node")
    assert node.python("import made; print(made.VERSION)") == "1.0"


@pytest.mark.full
def test_the_cpu_profile_trains_from_a_mirror(cpu, tmp_path):
    cpu.envctl("mirror", tmp_path / "saved")
    node, _ = create_offline(cpu, tmp_path / "saved", tmp_path / "node")
    first, *_, last = losses(node.envctl("run", "python", EXAMPLE).stdout)
    assert last < first / 2
