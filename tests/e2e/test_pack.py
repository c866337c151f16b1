"""pack, unpack, and stage on one node."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from kit import ENVCTL, EXAMPLE, losses

SAME = "same = " + "1" * 99


@pytest.fixture
def packed(site):
    files = {"tool.py": "def main(): print('ran')", "a.py": SAME, "b.py": SAME}
    site.add_wheel("tool", "1.0", files=files, scripts={"tool": "tool:main"})
    project = site.create("tool")
    project.envctl("pack", "env.tar.zst")
    project.pack = project.folder / "env.tar.zst"
    return project


def tree_of(folder):
    return sorted(Path(folder).rglob("*"))


def test_an_unpacked_environment_runs_alone_and_verifies(site, packed, tmp_path):
    prefix = tmp_path / "new/odd name: $x"
    packed.envctl("unpack", packed.pack, prefix)
    shutil.rmtree(packed.prefix)
    shutil.rmtree(site.cache)
    assert packed.execute(prefix / "bin/tool").stdout == "ran\n"
    packed.envctl("run", "--prefix", prefix, "python", "-c", "import a, b")
    assert next(prefix.rglob("a.py")).samefile(next(prefix.rglob("b.py")))
    packed.envctl("pack", "--prefix", prefix, "again")
    assert (packed.folder / "again").read_bytes() == packed.pack.read_bytes()


def test_one_lock_gives_one_pack(site, packed):
    other = site.create("tool", name="other")
    with (other.folder / "envctl.lock").open("a") as lock:
        lock.write("# a comment\n")
    other.envctl("create")
    (other.generation() / "stray").write_text("not in the receipt")
    other.envctl("pack", "env.tar.zst", ENVCTL_JOBS=5)
    assert (other.folder / "env.tar.zst").read_bytes() == packed.pack.read_bytes()


@pytest.mark.skipif(not shutil.which("zstd"), reason="needs zstd")
def test_zstd_and_tar_alone_restore_it(packed):
    packed.execute("sh", "-ec", "mkdir out; zstd -dc env.tar.zst | tar xm -C out")
    assert packed.execute("out/bin/tool").stdout == "ran\n"


def test_an_altered_environment_is_not_packed(packed):
    file = next(packed.generation().rglob("tool.py"))
    text = file.read_text()
    file.unlink()
    file.write_text(text.upper())
    before = packed.pack.read_bytes(), tree_of(packed.folder)
    assert "tool.py` is missing or altered" in packed.envctl("pack", packed.pack, status=1).stderr
    assert (packed.pack.read_bytes(), tree_of(packed.folder)) == before


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: data[:-1], "is truncated"),
        (lambda data: data[:100] + bytes(8) + data[108:], "has a wrong checksum"),
        (lambda data: b"", "is not a pack"),
    ],
)
def test_a_bad_pack_leaves_nothing(packed, spoil, words):
    packed.pack.write_bytes(spoil(packed.pack.read_bytes()))
    before = tree_of(packed.folder)
    assert words in packed.envctl("unpack", packed.pack, "a/b", status=1).stderr
    assert words in packed.envctl("stage", packed.pack, "--into", ".", status=1).stderr
    assert tree_of(packed.folder) == before


def test_a_folder_is_used_only_if_it_is_empty(packed):
    (packed.folder / "out").mkdir()
    packed.envctl("unpack", packed.pack, "out")
    assert sorted(os.listdir(packed.folder / "out")) == ["bin", "current", "format", "g1"]
    assert "not an empty directory" in packed.envctl("unpack", packed.pack, "out", status=1).stderr


@pytest.mark.parametrize("limit", ["size=16k", "nr_inodes=8"])
def test_too_little_room_is_refused(packed, limit):
    if subprocess.run(["unshare", "-Urm", "true"], check=False).returncode:
        pytest.skip("needs user namespaces")
    script = f'mkdir d; mount -t tmpfs -o {limit} x d; "$0" unpack env.tar.zst d/env; ls -A d'
    result = packed.execute("unshare", "-Urm", "sh", "-c", script, ENVCTL)
    assert "the pack needs space for" in result.stderr
    assert result.stdout == ""


def test_too_old_a_driver_is_refused(site, tmp_path):
    site.add_wheel("kernels", "1.0", requires=["cuda==12.4"])
    project = site.create("kernels", "--gpu", "sm_80", "--driver", "550.54.14")
    project.envctl("pack", "p")
    smi = tmp_path / "fake/nvidia-smi"
    smi.parent.mkdir()
    smi.write_text("#!/bin/sh\necho '470.82.01, NVIDIA A100-SXM4-80GB, 8.0'\n")
    smi.chmod(0o755)
    if Path("/proc/driver/nvidia").exists():
        pytest.skip("the real driver would answer")
    for command in (["unpack", "p", "out"], ["stage", "p", "--into", "out"]):
        refusal = project.envctl(*command, status=1, PATH=smi.parent).stderr
        assert "this node has NVIDIA driver 470.82.01" in refusal
    assert not (project.folder / "out").exists()
    project.envctl("unpack", "p", "out", PATH=smi.parent, ENVCTL_IGNORE_DRIVER=1)


def test_ranks_that_race_stage_once(packed, tmp_path):
    def stage(_):
        return packed.envctl("stage", packed.pack, TMPDIR=tmp_path)

    with ThreadPoolExecutor(12) as pool:
        results = list(pool.map(stage, range(12)))
    assert sum("Unpacked" in each.stderr for each in results) == 1
    (prefix,) = {Path(each.stdout.strip()) for each in results}
    assert list(prefix.parent.iterdir()) == [prefix]

    next(prefix.rglob("tool.py")).unlink()
    assert "Unpacked" in stage(0).stderr
    assert packed.execute(prefix / "bin/tool").stdout == "ran\n"


def test_staging_refuses_a_folder_that_others_can_write(packed):
    planted = packed.folder / f"envctl-{os.geteuid()}"
    planted.mkdir()
    planted.chmod(0o777)
    assert "only you" in packed.envctl("stage", packed.pack, "--into", ".", status=1).stderr


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_staged_job_opens_nothing_of_the_project_or_the_store(cpu, tmp_path):
    cpu.envctl("pack", tmp_path / "pack")
    prefix = Path(cpu.envctl("stage", tmp_path / "pack", "--into", tmp_path).stdout.strip())
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=%file", "-o", tmp_path / "calls"]
    job = [prefix / "bin/torchrun", "--standalone", EXAMPLE]
    first, *_, last = losses(cpu.execute("env", "-C", tmp_path, *trace, *job).stdout)
    assert last < first / 2
    calls = (tmp_path / "calls").read_text()
    assert "libtorch_cpu.so" in calls
    assert str(cpu.prefix) not in calls
    assert str(cpu.variables["ENVCTL_CACHE"]) not in calls
