"""What a site has or lacks: releases, indexes, GPUs, CUDA releases, and its clients' settings."""

import json
import sys

import pytest
from index_server import World
from kit import Project, make_wheel
from sources import write_tree


@pytest.fixture
def world(tmp_path):
    with World(tmp_path) as world:
        yield world


def test_an_index_that_lacks_the_manifests_release_gives_its_own(world):
    world.main.add("annotated-types", "0.6.0")
    world.main.add("annotated-types", "0.7.0")
    world.main.add("tool", "1.0", requires=["annotated-types", "zipp"])
    world.main.add("zipp", "3.0")
    project = world.project()
    assert "this site's own release" in project.create("tool").stderr
    assert project.versions() == {"tool": "1.0", "annotated_types": "0.7.0", "zipp": "3.0"}
    assert "Nothing to do" in project.envctl("create").stderr


def test_a_pin_or_a_lock_that_must_stay_is_refused_instead(world):
    world.main.add("annotated-types", "0.7.0")
    project = world.project()
    assert "0.8.0" in project.refusal("annotated-types==0.8.0")
    project.envctl("lock", "--base", sys.executable, "annotated-types")
    lock = project.text("envctl.lock")
    assert "envctl update" in project.envctl("create", "--locked", status=1).stderr
    assert project.text("envctl.lock") == lock


def test_so_does_a_mirror_with_no_network(site):
    make_wheel(site.mirror / "pypi", "annotated-types", "0.7.0")
    project = site.create("--offline", "annotated-types")
    assert project.python("import annotated_types as a; print(a.VERSION)") == "0.7.0"
    assert "zipp" in project.envctl("add", "--offline", "zipp", status=1).stderr


def test_a_dead_extra_index_is_named_with_its_setting(world):
    world.main.add("tool", "1.0")
    dead = world.index("retired")
    dead.status = 503
    said = world.project(PIP_EXTRA_INDEX_URL=dead.url).refusal("tool")
    assert dead.url in said and "out of PIP_EXTRA_INDEX_URL" in said
    settings = world.home / "pip.conf"
    settings.write_text(f"[global]\nextra-index-url = {dead.url_with('me:s3cret')}\n")
    said = world.project(PIP_CONFIG_FILE=settings).refusal("tool")
    assert f"`extra-index-url` in `{settings}`" in said and "s3cret" not in said


@pytest.mark.parametrize(
    "limit", ["2021-06-01", "2021-06-01T00:00:00", "2021-06-01T00:00:00+02:00"]
)
def test_pips_last_upload_time_holds(world, limit):
    world.main.add("tool", "1.0", day="2021-01-01")
    world.main.add("tool", "2.0", day="2021-06-01")
    assert world.project(PIP_UPLOADED_PRIOR_TO=limit).plan("tool") == {"tool": "1.0"}


@pytest.mark.parametrize(("pin", "origin"), [("9.1+git1a2b", "nightly"), ("9.0", "main")])
def test_a_triton_with_a_label_comes_from_torchs_index(world, pin, origin):
    nightly = world.index("nightly")
    nightly.add("torch", "9.0.dev1", requires=[f"triton=={pin}"])
    nightly.add("triton", "9.1+git1a2b", code="ORIGIN = 'nightly'")
    world.main.add("triton", "9.0", code="ORIGIN = 'main'")
    tie = f'[indexes]\nnightly = {{ url = "{nightly.url}", packages = ["torch"] }}'
    project = world.project().write(["torch==9.0.dev1"], tie)
    project.envctl("create")
    assert project.python("import triton; print(triton.ORIGIN)") == origin


def test_a_site_adds_a_gpu_and_a_cuda_release(site):
    (site.manifest / "cuda.toml").write_text(
        'gpu = [{ sm = 130, since = "14.0", data-centre = ["F100"] }]\n'
        '[[release]]\nversion = "14.0"\ndriver = "700.1"\nleast-driver = "700.1"\n'
        'ptx = "10.0"\ngcc = 17\noldest = 80\n'
    )
    site.add_wheel("kernels", "1.0", requires=["cuda"], facts='gpu-code = ["sm_130"]')
    project = site.project()
    assert "cuda.toml" in project.envctl("lock", "six", "--gpu", "sm_130", status=2).stderr
    report = project.json(*site.create_arguments("kernels", "--gpu", "F100", "--no-trial"))
    assert (report["stack"]["cuda"], report["least_driver"]) == ("14.0", "700.1")
    project.envctl("create", "--gpu", "F100", "--driver", "701.2")
    assert "cannot run on" in project.envctl("create", "--gpu", "V100,F100", status=1).stderr


@pytest.mark.parametrize(
    ("gpu", "driver", "cuda"),
    [("B300", "575.57", None), ("B300", "580.65.06", "13.2"), ("sm_107", "615.1", "13.2")]
    + [("RTX 3060,RTX 4500 Ada,Titan RTX,Quadro RTX 5000,RTX PRO 5000", "575.57", "12.8")],
)
def test_the_newest_gpus(tmp_path, gpu, driver, cuda):
    command = [
        "create",
        "--dry-run",
        "--offline",
        "--profile",
        "cuda",
        "--gpu",
        gpu,
        "--driver",
        driver,
    ]
    if cuda is None:
        assert "driver 580" in Project(tmp_path).envctl(*command, status=1).stderr
    else:
        assert Project(tmp_path).json(*command)["stack"]["cuda"] == cuda


def test_mamba_is_made_to_describe_the_packages_that_it_has_cached(tmp_path):
    package = {"name": "tool", "version": "1", "build": "0"}
    whole = {**package, "fn": "tool-1-0.conda", "sha256": "0" * 64, "size": 1}
    answers = [
        json.dumps({"actions": {"LINK": [package], "FETCH": each}}) for each in ([whole], [])
    ]
    script = f"#!/bin/sh\n[ \"$CONDA_PKGS_DIRS\" ] && echo '{answers[0]}' || echo '{answers[1]}'\n"
    write_tree(tmp_path, {"bin/mamba": script})
    (tmp_path / "bin/mamba").chmod(0o755)
    project = Project(tmp_path / "p", PATH=tmp_path / "bin", ENVCTL_CACHE=tmp_path / "cache")
    report = project.json("create", "--dry-run", "conda::tool")
    assert "tool-1-0.conda" in [each["file"] for each in report["packages"]]


def test_a_sites_held_package_moves_only_on_request(tmp_path):
    with World(tmp_path, mirrored=True) as world:
        index, project = world.main, world.project()
        index.add("solver", "1.0", "2020-01-01", "old = 1")
        index.add("solver", "2.0", "2023-01-01")
        index.add("paper", "1.0", "2021-06-01", "from solver import old", requires=["solver"])
        (tmp_path / "site").mkdir()
        (tmp_path / "site/stack.toml").write_text('held = ["solver"]')
        project.create("solver", "--manifest", tmp_path / "site")
        index.add("solver", "3.0", "2024-01-01")
        index.add("eager", "1.0", "2024-01-01", requires=["solver>=3"])

        assert project.planned("update")["solver"] == "2.0"
        assert "would replace solver 2.0 with 3.0" in project.refusal("eager")
        assert "`solver<2`" in project.envctl("add", "paper", status=1).stderr
        assert "solver 2.0" in project.envctl("export", "lmod").stdout
        assert project.planned("update", "--stack")["solver"] == "3.0"
        project.envctl("update", "solver")
        assert project.versions() == {"solver": "3.0"}
