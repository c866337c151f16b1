"""Environments that are complete for Megatron-LM's own scripts."""

from pathlib import Path

import pytest
from kit import ENVCTL, Project

APEX_FLAG = "--no-gradient-accumulation-fusion"
NEEDS = {
    "make",
    "gxx_linux-64",
    "pybind11",
    "psutil",
    "pydantic",
    "pyyaml",
    "regex",
    "six",
    "triton",
}


@pytest.fixture
def solver(tmp_path):
    return Project(tmp_path, ENVCTL_CACHE=tmp_path / "cache")


def plan(solver, *arguments):
    report = solver.json("create", "--dry-run", "--offline", *arguments)
    return report, {each["name"] for each in report["packages"]}


@pytest.mark.parametrize(
    ("profile", "gpu", "driver", "has_engine"),
    [
        ("megatron", "A100", "510.47.03", False),
        ("megatron", "A100", "535.104.05", True),
        ("megatron", "H100", "580.65.06", True),
        ("fp8", "L40S", "580.65.06", True),
        ("megablocks", "A100", "535.104.05", False),
        ("cuda", "H100", "580.65.06", False),
    ],
)
def test_each_profile_has_what_the_scripts_need(solver, profile, gpu, driver, has_engine):
    asked = [] if profile == "megatron" else ["megatron-core"]
    report, names = plan(solver, "--profile", profile, "--gpu", gpu, "--driver", driver, *asked)
    assert names >= NEEDS and names & {"cuda-nvcc", "nvidia-cuda-nvcc-cu11"}
    assert ("transformer-engine" in names) == has_engine
    assert report["stack"]["torch"] != "2.16.0"
    (checkout,) = report["checkouts"]
    assert checkout["revision"] == "core_v" + report["stack"]["megatron-core"]
    assert APEX_FLAG in checkout["flags"]
    assert ("--transformer-impl" in checkout["flags"]) != has_engine
    assert (checkout["flags"] == [APEX_FLAG]) == has_engine


def test_apex_takes_its_flag_away_and_other_requests_get_none_of_this(solver):
    report, _ = plan(solver, "--profile", "megatron", "--gpu", "H100", "apex")
    assert report["checkouts"][0]["flags"] == []
    report, names = plan(solver, "--profile", "fp8", "--gpu", "H100")
    assert not report["checkouts"] and not names & {"make", "transformer-engine"}


def test_the_advice_comes_last_and_why_knows_the_needs(solver):
    said = solver.envctl("lock", "--profile", "megatron", "--gpu", "H100").stderr.splitlines()
    assert "check out core_v0.16.1" in said[-3] and said[-2].endswith(APEX_FLAG)
    assert "saving a checkpoint" in solver.envctl("why", "psutil").stdout


def test_with_no_gpu_it_is_still_a_library(solver):
    said = solver.envctl("create", "--dry-run", "--profile", "cpu", "megatron-core").stderr
    assert "scripts will not start" in said and "check out" not in said


def test_over_a_base_python3_config_is_the_bases(site):
    project = site.project()
    project.envctl("create", "--base", "/usr/bin/python3")
    if not list(Path("/usr/bin").glob("python3.*-config")):
        pytest.skip("the system's Python has no development files")
    suffix = project.python("import sysconfig; print(sysconfig.get_config_var('EXT_SUFFIX'))")
    told = project.execute(ENVCTL, "run", "python3-config", "--extension-suffix", PATH="/none:/bin")
    assert told.stdout.strip() == suffix
    assert (project.generation() / "bin/python3-config").is_file()


@pytest.mark.full
def test_msamp_gets_the_commit_that_its_example_patches(real_project):
    report = real_project("msamp").json(
        "create", "--dry-run", "--profile", "msamp-sm89", "megatron-core"
    )
    assert report["stack"]["megatron-core"] == "0.2.0" and "apex" in report["stack"]
    assert report["checkouts"][0]["revision"].startswith("0609f27")


@pytest.mark.full
@pytest.mark.parametrize(("driver", "release"), [("510.47.03", "11.8"), ("580.65.06", "13.0")])
def test_a_makefile_builds_a_helper_with_no_tool_of_the_hosts(real_project, driver, release):
    project = real_project("megatron")
    project.envctl("create", "--profile", "megatron", "--gpu", "A100", "--driver", driver)
    tools = project.folder / "tools"
    tools.mkdir()
    for name in ("sh", "sed", "dirname", "basename", "readlink", "which", "awk", "uname"):
        (tools / name).symlink_to(f"/usr/bin/{name}")
    (project.folder / "h.cpp").write_text(
        "#include <pybind11/pybind11.h>\nPYBIND11_MODULE(h, m) {}"
    )
    (project.folder / "Makefile").write_text(
        "all:\n\t$(CXX) -shared -fPIC `python3 -m pybind11 --includes` h.cpp"
        " -o h`python3-config --extension-suffix`\n\t$(CUDA_HOME)/bin/nvcc -V\n"
    )
    project.variables.pop("CUDA_HOME", None)
    assert f"release {release}" in project.envctl("run", "make", PATH=tools).stdout
    project.python("import h")
