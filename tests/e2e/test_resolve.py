"""One resolution of the whole graph: ranges, overrides, dates, sdists and what a change moves."""

import shutil
import sys

import pytest
from index_server import World
from kit import make_wheel
from sources import make_sdist

PYTHON = "{}.{}".format(*sys.version_info)


@pytest.fixture
def world(tmp_path):
    with World(tmp_path, mirrored=True) as world:
        yield world


@pytest.fixture
def index(world):
    world.main.add("leaf", "1.0", "2021-03-01")
    world.main.add("leaf", "2.0", "2023-03-01")
    world.main.add("tool", "1.0", "2021-06-01", requires=["leaf<2"])
    world.main.add("tool", "2.0", "2023-06-01", requires=["leaf>=2"])
    return world.main


@pytest.fixture
def project(world, index):
    return world.project()


def test_a_range_on_a_dependency_makes_an_older_release_be_tried(project):
    assert project.plan("tool") == {"tool": "2.0", "leaf": "2.0"}
    assert project.plan("leaf<2", "tool") == {"tool": "1.0", "leaf": "1.0"}


def test_a_conflict_names_both_sides_and_the_way_out(project):
    said = project.refusal("tool==1.0", "leaf==2.0")
    assert "leaf<2" in said and "leaf==2.0" in said and "--override" in said
    assert list(project.folder.glob("envctl.*")) == []


def test_a_missing_release_or_dependency_is_named(project, index):
    index.add("orphan", "1.0", requires=["gone"])
    assert "gone" in project.refusal("orphan")
    said = project.refusal("leaf==3.0")
    assert "leaf==3.0" in said and "--override" not in said


def test_an_override_lifts_a_wrong_bound_and_stays(project, index):
    index.add("other", "1.0")
    project.create("tool==1.0", "--override", "leaf>=2")
    assert project.versions() == {"tool": "1.0", "leaf": "2.0"}
    assert project.planned("add", "other")["leaf"] == "2.0"
    assert "overrid" in project.envctl("why", "leaf").stdout
    assert project.json("check")["findings"] == []
    project.write(["tool==1.0"])
    assert project.planned("create")["leaf"] == "1.0"


def test_an_override_or_a_constraint_installs_nothing_by_itself(project, index):
    index.add("other", "1.0")
    project.write(["other"], 'overrides = ["leaf==2.0"]\nconstraints = ["tool<2", "absent==1"]')
    assert project.planned("create") == {"other": "1.0"}


def test_an_override_keeps_the_extras_and_markers_of_what_it_replaces(project, index):
    index.add("inner", "2.0", requires=["leaf; extra == 'fast'"])
    index.add("outer", "1.0", requires=["inner[fast]<2", "tool<2; sys_platform == 'win32'"])
    planned = project.plan("outer", "--override", "inner==2.0", "--override", "tool==2.0")
    assert planned == {"outer": "1.0", "inner": "2.0", "leaf": "2.0"}


def test_an_override_does_not_silently_beat_the_users_own_pin(project):
    said = project.refusal("leaf==1.0", "--override", "leaf==2.0")
    assert "leaf==1.0" in said and "leaf==2.0" in said


def test_constraints_bind_the_whole_graph(project):
    project.write(["tool"], 'constraints = ["leaf<2"]')
    assert project.planned("create") == {"tool": "1.0", "leaf": "1.0"}
    assert "leaf<2" in project.envctl("add", "tool==2.0", status=1).stderr


def test_exclude_newer_takes_in_its_own_day(project):
    assert project.plan("tool", "--exclude-newer", "2023-06-01")["tool"] == "2.0"
    assert project.plan("tool", "--exclude-newer", "2023-05-31")["tool"] == "1.0"
    said = project.refusal("tool", "--exclude-newer", "2020-01-01")
    assert "2020-01-01" in said and "spelling" not in said


def test_exclude_newer_moves_what_is_locked_and_binds_later_commands(project):
    project.create("tool")
    project.envctl("add", "--exclude-newer", "2022-01-01", "tool")
    assert project.versions() == {"tool": "1.0", "leaf": "1.0"}
    assert project.planned("update") == {"tool": "1.0", "leaf": "1.0"}


def test_exclude_newer_binds_packages_that_the_manifest_has(project, index):
    index.add("filelock", "3.0.0", "2019-01-01")
    assert project.plan("filelock", "--exclude-newer", "2020-01-01") == {"filelock": "3.0.0"}


def test_exclude_newer_says_so_when_an_index_has_no_dates(world, project):
    lab = world.index("lab", plain=True)
    lab.add("inner", "1.0")
    result = project.create(
        "inner", "--exclude-newer", "2022-01-01", "--dry-run", PIP_INDEX_URL=lab.url, status=None
    )
    assert "date" in result.stderr.split("Resolving")[1] and "--override" not in result.stderr


@pytest.mark.parametrize("day", ["01/02/2024", "2024-02-30", "yesterday"])
def test_a_wrong_date_is_refused_with_the_right_form(project, day):
    result = project.create("tool", "--exclude-newer", day, status=None)
    assert result.returncode != 0 and "YYYY-MM-DD" in result.stderr


def test_python_decides_markers_and_wheels(project, index):
    # The manifest has the Pythons, so a dry run needs a conda client only to be there.
    project.variables["MAMBA_EXE"] = "/bin/false"
    index.add("native", "1.0", tag="cp310-cp310-manylinux2014_x86_64")
    index.add("native", "2.0", tag="cp312-cp312-manylinux2014_x86_64")
    index.add("outer", "1.0", requires=["native", "leaf; python_version < '3.11'"])
    old = project.planned("create", "outer", "--python", "3.10")
    new = project.planned("create", "outer", "--python", "3.12")
    assert (old["python"][:5], old["native"], old["leaf"]) == ("3.10.", "1.0", "2.0")
    assert (new["python"][:5], new["native"], new.get("leaf")) == ("3.12.", "2.0", None)
    assert project.planned("create", "native==1.0")["python"].startswith("3.10.")


def test_python_that_only_conda_has_says_so(project):
    said = project.envctl("create", "leaf", "--python", "3.8", "--dry-run", status=1).stderr
    assert "3.8" in said.split("error: ")[1] and "micromamba" in said.split("error: ")[1]


def test_python_must_be_the_bases(project):
    assert project.plan("leaf", "--python", PYTHON) == {"leaf": "2.0"}
    said = project.refusal("leaf", "--python", "3.8")
    assert "3.8" in said and PYTHON in said


def test_nothing_older_than_a_bases_torch_asks_for_hides_its_dependency(project, index):
    project.execute(sys.executable, "-m", "venv", "--without-pip", "base")
    (packages,) = project.folder.glob("base/lib/*/site-packages")
    for name, needs in (("torch", ["symbols==2", "unmet>=3"]), ("symbols", []), ("unmet", [])):
        wheel = make_wheel(index.folder, name, "2", requires=needs)
        shutil.unpack_archive(wheel, packages, "zip")
    for name, version in (("symbols", "1"), ("symbols", "3"), ("unmet", "1")):
        index.add(name, version)
    create = ("create", "--base", "base/bin/python", "--dry-run", "torch")
    assert "only with symbols>=2" in project.envctl(*create, "symbols==1", status=1).stderr
    project.envctl(*create, "symbols==3", "unmet==1")
    project.envctl(*create, "symbols==1", "--override", "symbols==1")


def test_yanked_releases_and_those_for_another_python_are_passed_over(project, index):
    index.publish("leaf", make_wheel(index.folder, "leaf", "3.0"), yanked=True)
    index.publish("leaf", make_wheel(index.folder, "leaf", "4.0"), **{"requires-python": ">=3.99"})
    index.add("leaf", "5.0", tag="py3-none-win_amd64")
    assert project.plan("leaf") == {"leaf": "2.0"}
    assert project.plan("leaf==3.0") == {"leaf": "3.0"}


def test_a_change_moves_as_little_as_it_can(project, index):
    index.add("other", "1.0")
    project.create("tool", "other")
    for name in ("leaf", "other"):
        index.add(name, "3.0")
    index.add("tool", "3.0", requires=["leaf>=2"])
    index.add("modest", "1.0", requires=["leaf"])
    index.add("eager", "1.0", requires=["leaf>=3"])
    now = {"tool": "2.0", "leaf": "2.0", "other": "1.0"}
    assert project.planned("create") == now
    assert project.planned("add", "leaf") == now
    assert project.planned("add", "modest") == {**now, "modest": "1.0"}
    assert project.planned("add", "eager") == {**now, "eager": "1.0", "leaf": "3.0"}
    assert project.planned("add", "leaf<2") == {**now, "tool": "1.0", "leaf": "1.0"}
    assert project.planned("update", "tool") == {**now, "tool": "3.0"}
    assert project.planned("update", "leaf") == {**now, "leaf": "3.0"}
    assert project.planned("update") == dict.fromkeys(now, "3.0")
    index.status = 503
    assert project.planned("remove", "tool") == {"other": "1.0"}


def test_an_extra_that_does_not_exist_is_reported(project):
    assert "fsat" in project.create("leaf[fsat]", "--dry-run", status=None).stderr


def old_sdist(world, requires, place="old.egg-info"):
    """Its setup.py leaves a mark, unless it is confined."""
    setup = (
        f"try:\n    open({str(world.root / 'ran')!r}, 'w')\nexcept OSError:\n    pass\n"
        "from setuptools import setup\n"
        "setup(name='old', version='1.0', py_modules=['old'], install_requires=['leaf<2'])\n"
    )
    files = {
        "PKG-INFO": "Metadata-Version: 1.1\nName: old\nVersion: 1.0\nDescription: A\n        B\n",
        "setup.py": setup,
        "old.py": "import leaf\n",
        **({f"{place}/requires.txt": requires} if requires else {}),
    }
    world.main.publish("old", make_sdist(world.main.folder, "old", "1.0", files))


@pytest.mark.parametrize("place", ["old.egg-info", "src/old.egg-info"])
def test_an_old_sdist_is_resolved_without_running_it(world, project, index, place):
    index.add("other", "1.0")
    requires = 'leaf<2\n\n[:python_version < "3"]\ngone\n\n[fast:sys_platform == "linux"]\nother\n'
    old_sdist(world, requires, place)
    assert project.plan("old") == {"old": "1.0", "leaf": "1.0"}
    assert project.plan("old[fast]") == {"old": "1.0", "leaf": "1.0", "other": "1.0"}
    assert not (world.root / "ran").exists()


def test_an_sdist_whose_needs_only_its_setup_py_knows_gets_them(world, project):
    old_sdist(world, "")
    project.create("old", ENVCTL_MIRROR="")
    assert project.python("import old; print(old.leaf.VERSION)") == "1.0"
    assert not (world.root / "ran").exists()
