"""envctl as users get it: from the tarball, the wheel and a clone."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from kit import EXAMPLE, ROOT, Project, losses

# The mounts go with the namespace. The root has no shell and no /sys.
IN_OLD_ROOT = """
mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"; mount --bind -o ro "$0/env" "$0/env"
ip link set lo up
exec env -i "$(command -v chroot)" --userspec 4321:4321 "$0" "$@"
"""


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@pytest.fixture(scope="module")
def deps():
    folder = output_of(ROOT / "scripts/deps")
    if not folder:
        pytest.skip("a build on the system's libraries makes no tarball")
    return Path(folder)


@pytest.fixture(scope="module")
def tarball(deps, tmp_path_factory):
    return Path(output_of(ROOT / "scripts/package", tmp_path_factory.mktemp("download")))


@pytest.fixture(scope="module")
def installed(tarball, tmp_path_factory):
    folder = tmp_path_factory.mktemp("an odd: place")
    output_of("tar", "xf", tarball, "--strip-components=1", "-C", folder)
    return folder


def from_wheel(tarball, folder):
    user = Project(folder, UV_TOOL_DIR=folder / "tools", UV_TOOL_BIN_DIR=folder / "bin")
    uv, wheel = ROOT / "build/uv/bin/uv", next(tarball.parent.glob("*.whl"))
    user.execute(uv, "tool", "install", "--offline", "--no-cache", "-p", sys.executable, wheel)
    return folder / "bin/envctl"


def train(folder, envctl):
    """With an empty store, and no pip, conda client or compiler."""
    project = Project(
        folder / "work", PATH=folder / "nothing", HOME=folder, MAMBA_EXE="", CONDA_EXE=""
    )
    project.execute(envctl, "create", "--profile", "cpu", "einops")
    first, *_, last = losses(project.execute(envctl, "run", "python", EXAMPLE).stdout)
    assert last < first / 2


def test_the_downloads_stand_alone(tarball, installed, deps, site):
    for file in (installed / "bin/envctl", *(installed / "libexec/envctl").iterdir()):
        data = file.read_bytes()
        assert bytes(deps) not in data and bytes(ROOT) + b"/" not in data, file
    assert (installed / "share/doc/envctl/licenses/libcurl/COPYING").exists()
    assert any((installed / "share/doc/envctl/licenses/micromamba").iterdir())
    commit = output_of("git", "-C", ROOT, "rev-parse", "--short=10", "HEAD")
    assert commit in output_of(from_wheel(tarball, site.root), "--version")
    site.add_wheel("known", "1.0")
    project = site.project()
    project.execute(installed / "bin/envctl", *site.create_arguments("known"))
    project.execute(project.prefix / "bin/python", "-c", "import known")


@pytest.mark.full
def test_the_tarball_trains(installed, tmp_path):
    train(tmp_path, installed / "bin/envctl")


@pytest.mark.full
def test_the_wheel_trains(tarball, tmp_path):
    train(tmp_path, from_wheel(tarball, tmp_path))


@pytest.mark.full
def test_a_clone_installs_and_trains(deps, tmp_path):
    clone = Project(tmp_path / "clone", ENVCTL_DEPS=deps)
    clone.execute("git", "clone", ROOT.as_uri(), ".")
    clone.execute("scripts/install", tmp_path / "installed")
    shutil.rmtree(clone.folder)
    train(tmp_path, tmp_path / "installed/bin/envctl")


@pytest.mark.full
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
def test_a_pack_trains_read_only_in_a_root_with_only_glibc_2_17(installed, deps, cpu, tmp_path):
    root = tmp_path / "root"
    (root / "lib64").mkdir(parents=True)
    for library in (deps / "x86_64-conda-linux-gnu/sysroot/lib64").glob("*.so.*"):
        shutil.copy(library, root / "lib64")
    for name in ("proc", "dev", "tmp", "env", "etc"):
        (root / name).mkdir()
    (root / "tmp").chmod(0o1777)
    # torchrun waits for as long as it cannot resolve the node's name.
    (root / "etc/hosts").write_text(f"127.0.0.1 localhost {os.uname().nodename}\n")
    (root / "etc/passwd").write_text("other:x:4321:4321::/tmp:\n")
    shutil.copytree(installed, root / "envctl")
    (root / "envctl").chmod(0o755)
    shutil.copy(EXAMPLE, root)
    cpu.envctl("pack", root / "pack")
    cpu.envctl("unpack", root / "pack", root / "env")

    def inside(*command):
        namespaces = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child"]
        return cpu.execute(*namespaces, "sh", "-ec", IN_OLD_ROOT, root, *command).stdout

    assert 'glibc = "2.17"' in inside("/envctl/bin/envctl", "probe")
    inside("/envctl/bin/envctl", "check", "--prefix", "/env")
    inside(inside("/envctl/bin/envctl", "stage", "/pack").strip() + "/bin/python", "-V")
    job = ["torchrun", "--nproc-per-node", "2", "/pretrain_gpt.py"]
    first, *_, last = losses(inside("/envctl/bin/envctl", "run", "--prefix", "/env", *job))
    assert last < first / 2
