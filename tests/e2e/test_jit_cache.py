"""JIT caches, saved by one job and loaded by the next. Each `SLURM_TMPDIR` stands for a node."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from kit import ENVCTL

# As Triton does: a kernel, and a list of its files by their whole paths.
COMPILE = """
import json, os, pathlib, sys
folder = pathlib.Path(os.environ["TRITON_CACHE_DIR"], sys.argv[1])
folder.mkdir(parents=True)
(folder / "k.cubin").write_text(sys.argv[1])
os.utime(folder / "k.cubin", ns=(0, 1234567890123456789))
(folder / "lock").touch()
(folder / "__grp__k.json").write_text(json.dumps([str(folder / "k.cubin")]))
"""


@pytest.fixture
def project(site):
    return site.create()


def node(project, name, gpu=None):
    folder = project.folder.parent / name
    folder.mkdir(exist_ok=True)
    smi = folder / "nvidia-smi"
    smi.write_text(f"#!/bin/sh\necho '580.65.06, {gpu or 'NVIDIA H100 80GB HBM3, 9.0'}'\n")
    smi.chmod(0o755)
    return {"SLURM_TMPDIR": str(folder), "PATH": f"{folder}:{os.environ['PATH']}"}


def compile_on(project, variables, kernel):
    project.envctl("run", "python", "-c", COMPILE, kernel, **variables)


def kernels(variables):
    lists = Path(variables["SLURM_TMPDIR"]).rglob("__grp__k.json")
    files = [Path(json.loads(each.read_text())[0]) for each in lists]
    assert all(str(each).startswith(variables["SLURM_TMPDIR"] + "/") for each in files)
    assert all(each.stat().st_mtime_ns == 1234567890123456789 for each in files)
    assert not any((each.parent / "lock").exists() for each in files)
    return sorted(each.read_text() for each in files)


def at_once(project, nodes, *arguments):
    command = [ENVCTL, "jit-cache", *arguments]
    processes = [
        subprocess.Popen(command, cwd=project.folder, env={**project.variables, **each})
        for each in nodes
    ]
    assert [each.wait() for each in processes] == [0] * len(nodes)


def test_racing_ranks_save_and_load_every_kernel(project):
    nodes = [node(project, f"n{number}") for number in range(4)]
    for number, each in enumerate(nodes):
        compile_on(project, each, f"k{number}")
    at_once(project, nodes * 2, "save", "jit")
    later = node(project, "later")
    at_once(project, [later] * 8, "load", "jit")
    assert kernels(later) == ["k0", "k1", "k2", "k3"]
    assert "no new" in project.envctl("jit-cache", "save", "jit", **later).stderr
    assert [each.name for each in project.folder.glob("*jit*")] == ["jit"]


def test_caches_never_cross_gpus_or_locks(site, project):
    a100 = "NVIDIA A100-SXM4-80GB, 8.0"
    for name, gpu in (("hopper", None), ("ampere", a100)):
        compile_on(project, node(project, name, gpu), name)
        project.envctl("jit-cache", "save", "jit", **node(project, name, gpu))
    project.envctl("jit-cache", "load", "jit", **node(project, "second", a100))
    assert kernels(node(project, "second")) == ["ampere"]
    other = node(project, "other", "NVIDIA L40S, 8.9")
    assert "another GPU" in project.envctl("jit-cache", "load", "jit", **other).stderr

    site.add_wheel("more", "1")
    project.envctl("add", "more")
    changed = node(project, "changed")
    assert "another lock" in project.envctl("jit-cache", "load", "jit", **changed).stderr
    assert kernels(other) == kernels(changed) == []
    compile_on(project, changed, "new")
    project.envctl("jit-cache", "save", "jit", **changed)
    project.envctl("jit-cache", "load", "jit", **node(project, "last"))
    assert kernels(node(project, "last")) == ["new"]


def test_stage_loads_them_and_a_bad_file_stops_no_job(project):
    project.envctl("pack", "pack")
    first, second = node(project, "first"), node(project, "second")
    assert "yet" in project.envctl("stage", "pack", "--jit-cache", "jit", **first).stderr
    compile_on(project, first, "k")
    project.envctl("jit-cache", "save", "jit", **first)
    whole = (project.folder / "jit").read_bytes()
    (project.folder / "cut").write_bytes(whole[:-9])
    assert "not used" in project.envctl("stage", "pack", "--jit-cache", "cut", **second).stderr
    project.envctl("stage", "pack", "--jit-cache", "jit", **second)
    assert kernels(second) == ["k"]

    assert "JIT caches" in project.envctl("stage", "jit", status=1, **second).stderr
    for other in ("pack", "envctl.toml"):
        assert "exists" in project.envctl("jit-cache", "save", other, status=1, **first).stderr
    said = project.envctl("jit-cache", "save", "jit", TRITON_CACHE_DIR="/mine", **first).stderr
    assert "TRITON_CACHE_DIR" in said
