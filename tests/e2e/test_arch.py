"""An x86-64 login node locks, mirrors and checks for Arm nodes, and installs nothing for them."""

import os
import platform
import shutil
import subprocess

import pytest
import tomllib
from check_kit import Venv, expect, gives, uses
from index_server import World
from kit import ENVCTL, Project
from sources import make_sdist, project_files, write_tree

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 node")
COMPILER = "aarch64-linux-gnu-g++"
needs_compiler = pytest.mark.skipif(not shutil.which(COMPILER), reason=f"needs {COMPILER}")
GH200 = ["--gpu", "GH200", "--driver", "580.65.06"]


@pytest.fixture
def project(tmp_path):
    """It can name conda-forge's packages, and reach nothing."""
    (tmp_path / "mirror/conda-forge").mkdir(parents=True)
    places = {"ENVCTL_CACHE": tmp_path / "cache", "ENVCTL_MIRROR": tmp_path / "mirror"}
    return Project(tmp_path / "project", PIP_NO_INDEX="1", **places)


@pytest.fixture
def world(tmp_path):
    with World(tmp_path) as made:
        yield made


def lock_of(project, name="envctl.lock"):
    return tomllib.loads((project.folder / name).read_text())


def platforms_in(lock):
    wheels = [each["file"] for each in lock["package"] if each["source"] == "pypi"]
    tags = {"aarch64" if "aarch64" in each else each.rsplit("-", 1)[1] for each in wheels}
    conda = {each.get("arch") for each in lock["package"] if each["source"] == "conda-forge"}
    return tags | conda


@pytest.mark.parametrize(
    "target",
    [
        GH200,
        ["--gpu", "NVIDIA GB200 NVL"],
        ["--gpu", "sm_121"],
        ["--gpu", "A100", "--arch", "arm64"],
    ],
)
def test_an_arm_target_locks_only_arm_and_pure_files(project, target):
    project.envctl("lock", "--offline", "--profile", "cuda", *target)
    lock = lock_of(project)
    assert platforms_in(lock) == {"aarch64", "any.whl"}
    assert (lock["format"], lock["target"]["arch"]) == (3, "aarch64")
    assert "x86" not in (project.folder / "envctl.lock").read_text().replace("== 'x86_64'", "")


def test_an_x86_lock_says_nothing_of_it(project):
    project.envctl("lock", "--offline", "--profile", "cuda", "--gpu", "H100", "--arch", "x86_64")
    assert "arch" not in lock_of(project)["target"]


def test_the_cpu_profile_takes_pypis_cpu_torch(project):
    project.envctl("lock", "--offline", "--profile", "cpu", "--arch", "aarch64")
    files = {each["name"]: each["file"] for each in lock_of(project)["package"]}
    assert files["torch"].endswith("aarch64.whl") and not any("nvidia" in each for each in files)


def test_a_cpu_torch_is_never_taken_for_a_gpu(project):
    command = ["lock", "--offline", "--profile", "cuda", "torch==2.7.1", *GH200]
    assert "CUDA only from 2.11" in project.envctl(*command, status=1).stderr


def test_a_change_of_gpu_changes_the_architecture_both_ways(project):
    for gpu, arch in [("H100", None), ("GH200", "aarch64"), ("H100", None)]:
        project.envctl("lock", "--offline", "--profile", "cuda", "--gpu", gpu)
        assert lock_of(project)["target"].get("arch") == arch
        assert ("aarch64" in platforms_in(lock_of(project))) == bool(arch)


def test_a_laptop_and_an_arm_cluster_share_a_project(project):
    project.envctl("lock", "--offline", "--profile", "cpu")
    project.envctl("lock", "--offline", "--env", "grace", "--profile", "cuda", *GH200)
    assert "aarch64" not in platforms_in(lock_of(project))
    assert platforms_in(lock_of(project, "envctl.grace.lock")) == {"aarch64", "any.whl"}


def test_create_is_refused_before_anything_is_written(project):
    command = ["create", "--profile", "cuda", *GH200]
    assert "on aarch64" in project.envctl(*command, "--dry-run", "--offline").stderr
    said = project.envctl(*command, status=1).stderr
    assert "is for aarch64, and this node is x86-64" in said and "envctl lock" in said
    assert list(project.folder.iterdir()) == []


def test_a_base_of_this_node_cannot_serve(project):
    said = project.envctl("lock", "--base", "python3", "--arch", "aarch64", status=1).stderr
    assert "on an aarch64 node" in said


def test_probe_names_it_and_targets_of_both_do_not_merge(project):
    assert project.json("probe")["arch"] == "x86-64"
    here = project.envctl("probe").stdout
    (project.folder / "nodes.toml").write_text(here + '[[node]]\narch = "aarch64"\n')
    said = project.envctl("lock", "--profile", "cpu", "--target", "nodes.toml", status=1).stderr
    assert "both x86-64 and aarch64" in said


def test_wheels_and_markers_follow_the_target(world, project):
    needs = ["arm-part; platform_machine == 'aarch64'", "x86-part; platform_machine == 'x86_64'"]
    for machine in ("x86_64", "aarch64"):
        world.main.add("native", "1", requires=needs, tag=f"py3-none-manylinux_2_28_{machine}")
    world.main.add("native", "2", tag="py3-none-manylinux_2_28_x86_64")
    for name in ("arm-part", "x86-part"):
        world.main.add(name, "1")
    variables = {"PIP_NO_INDEX": "0", "PIP_INDEX_URL": world.main.url}
    project.envctl("lock", "--arch", "aarch64", "native", **variables)
    wheels = [each["file"] for each in lock_of(project)["package"] if each["source"] == "pypi"]
    assert wheels == ["arm_part-1-py3-none-any.whl", "native-1-py3-none-manylinux_2_28_aarch64.whl"]


def test_the_projects_target_decides_the_markers_of_a_pyproject(project):
    write_tree(project.folder / "part", project_files("part"))
    pyproject = """[project]
    name = "p"
    dependencies = ["part"]
    [tool.uv.sources]
    part = [{ path = "part", marker = "platform_machine == 'aarch64'" }]"""
    files = {"envctl.toml": '[target]\narch = "aarch64"', "pyproject.toml": pyproject}
    write_tree(project.folder, files)
    project.envctl("lock", "--offline", "-r", "pyproject.toml")
    assert "part @ ./part" in (project.folder / "envctl.toml").read_text()


def test_a_source_that_must_run_to_tell_its_needs_names_the_arm_node(world, project):
    files = project_files("old", static=False)
    world.main.publish("old", make_sdist(world.main.folder, "old", "1.0", files))
    variables = {"PIP_NO_INDEX": "0", "PIP_INDEX_URL": world.main.url}
    said = project.envctl("lock", "--arch", "aarch64", "old", **variables).stderr
    assert said.count("run `envctl update old` there") == 1
    write_tree(project.folder / "mine", project_files("mine", static=False))
    said = project.envctl("lock", "./mine", status=1, **variables).stderr
    assert "only a build on an aarch64 node can tell what mine needs" in said


def test_an_arm_environment_is_refused_by_name(site):
    project = site.create()
    for name in ("envctl/run", "envctl/envctl.lock"):
        file = project.generation() / name
        content = file.read_bytes()
        file.unlink()
        if name.endswith(".lock"):
            file.write_bytes(content.replace(b"[target]\n", b'[target]\narch = "aarch64"\n'))
        else:
            file.write_bytes(content[:18] + bytes([183, 0]) + content[20:])
    for command in (["run", "python"], ["shell"], ["selftest"]):
        assert "is for aarch64" in project.envctl(*command, status=1).stderr


class ArmVenv(Venv):
    """Its Python is no more than a program that needs the C library."""

    def __init__(self, root):
        super().__init__(root)
        for file in self.interpreter.parent.glob("python*"):
            file.unlink()
        (root / "venv/pyvenv.cfg").unlink()
        self.compile(self.interpreter, "int main() {}")
        self.suffix = f".cpython-{self.site.parent.name[6:].replace('.', '')}-aarch64-linux-gnu.so"

    def compile(self, path, code, *flags):
        path.parent.mkdir(parents=True, exist_ok=True)
        command = [COMPILER, "-fPIC", "-xc++", "-", "-xnone", "-o", path, *flags]
        subprocess.run(command, input=code, text=True, check=True)
        return path

    def extension(self, code, *flags):
        core = self.site / "fast/libcore.so"
        self.compile(core, gives("kept"), "-shared", "-Wl,-soname,libcore.so")
        calls = '#include <iostream>\nextern "C" void PyInit__C() { std::cout << 1; }\n'
        link = ["-shared", "-Wl,--no-as-needed", core, "-Wl,-rpath,$ORIGIN", *flags]
        module = self.compile(self.site / f"fast/_C{self.suffix}", calls + code, *link)
        self.package("fast", "1", core, module, source="from . import _C")
        return core


@needs_compiler
def test_check_reads_arm_binaries(tmp_path):
    venv = ArmVenv(tmp_path)
    venv.extension(uses("kept"))
    assert venv.findings() == []
    venv.extension(uses("kept", "lost"))
    expect(venv.findings(), "undefined-symbol", "lost")
    core = venv.extension(uses("kept"), "-Wl,-z,max-page-size=4096", "-Wl,-Tdata=0x31000")
    expect(venv.findings(), "bad-elf", "4 KiB", severity="warning")
    venv.extension(uses("kept"))
    venv.library(core.relative_to(venv.site), gives("kept"))
    assert "error" in [each["severity"] for each in venv.findings()]


@needs_compiler
@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_check_needs_no_arm_libraries_on_this_node(tmp_path):
    venv = ArmVenv(tmp_path)
    venv.extension(uses("kept", "lost", "deflate"))  # zlib's, with no version.
    hidden = ["/usr/lib/aarch64-linux-gnu"] if os.path.isdir("/usr/lib/aarch64-linux-gnu") else []
    box = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        *(word for each in hidden for word in ("--tmpfs", each)),
    ]
    said = venv.execute(*box, ENVCTL, "check", "--python", venv.interpreter, status=1)
    assert "`lost`, which" in said.stdout and "1 error in" in said.stderr, said.stdout
