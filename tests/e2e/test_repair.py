"""The repair of what fails its trial, and how long a repair lasts."""

import json

import pytest
from check_kit import compile_library
from index_server import World, module
from kit import make_wheel

HELD = {"paper": "1.0", "leaf": "1.1"}


@pytest.fixture
def world(tmp_path):
    with World(tmp_path, mirrored=True) as world:
        yield world


def publish_leaf(index, name="leaf"):
    """From 2.0 on, it lacks `old`."""
    index.add(name, "1.0", "2020-01-01", "old = 1")
    index.add(name, "1.1", "2021-01-01", "old = 1")
    for number in range(2, 7):
        index.add(name, f"{number}.0", f"2023-0{number}-01")


@pytest.fixture
def index(world):
    publish_leaf(world.main)
    world.main.add("paper", "1.0", "2021-06-01", "from leaf import old", requires=["leaf"])
    return world.main


@pytest.fixture
def project(world, index):
    return world.project()


def test_a_dependency_that_is_too_new_is_held_back_for_as_long_as_it_must(world, project, index):
    index.add("other", "1.0", "2024-01-01", requires=["leaf"])
    result = project.create("paper", "other", "--json")
    assert "Held back leaf 1.1" in result.stderr
    first, second = json.loads(result.stdout)["attempts"]
    assert "cannot import name 'old'" in first["problems"][0]
    assert second == {"repairs": ["leaf<2"], "problems": []}
    assert project.versions() == {**HELD, "other": "1.0"}
    assert "leaf" not in project.text("envctl.toml")
    why = project.envctl("why", "leaf").stdout
    assert "leaf<2" in why and "cannot import name 'old'" in why

    index.add("later", "1.0", "2024-01-01")
    assert "Looking for" not in project.envctl("add", "later").stderr
    assert project.versions()["leaf"] == "1.1"
    project.envctl("create", "--locked", "--prefix", "second", "--offline")
    assert project.planned("update", "other")["leaf"] == "1.1"
    project.envctl("remove", "paper")
    assert "[[repair]]" not in project.text("envctl.lock")


def test_update_repairs_again_or_drops_a_repair_that_is_no_longer_needed(project, index):
    project.create("paper")
    project.envctl("update")
    assert project.versions() == HELD
    index.add("paper", "2.0", "2024-01-01", requires=["leaf"])
    project.envctl("update")
    assert project.versions() == {"paper": "2.0", "leaf": "6.0"}
    assert "[[repair]]" not in project.text("envctl.lock")


def test_a_conflict_with_a_repair_says_where_the_bound_is_from(project, index):
    index.add("eager", "1.0", "2024-01-01", requires=["leaf>=2"])
    project.create("paper")
    said = project.envctl("add", "eager", status=1).stderr
    assert "paper" in said and "cannot import name 'old'" in said
    assert project.versions() == HELD


def test_a_folder_of_wheels_with_no_dates_is_repaired_too(world):
    wheels = world.root / "wheels"
    for version, code in (("1.1", "old = 1"), ("2.0", ""), ("2.1", ""), ("2.1.1", "")):
        make_wheel(wheels, "leaf", version, module("leaf", version, code))
    make_wheel(wheels, "paper", "1.0", module("paper", "1.0", "from leaf import old"), ["leaf"])
    project = world.project(PIP_FIND_LINKS=wheels)
    project.create("paper")
    assert project.versions() == HELD


def test_a_call_that_no_longer_fits_is_traced_to_a_deep_dependency(project, index):
    index.add("deep", "1.0", "2020-01-01", "def call(x): pass")
    index.add("deep", "2.0", "2024-01-01", "def call(): pass")
    index.add("middle", "1.0", "2020-01-01", "from deep import call", requires=["deep"])
    index.add("top", "1.0", "2021-06-01", "import middle; middle.call(1)", requires=["middle"])
    project.create("top")
    assert project.versions()["deep"] == "1.0"


def test_an_innocent_dependency_is_not_held_back_with_the_culprit(project, index):
    index.add("deep", "1.0", "2020-01-01", "def call(x): pass")
    index.add("deep", "2.0", "2024-01-01", "def call(): pass")
    index.add("top", "1.0", "2021-06-01", "import deep; deep.call(1)", requires=["deep", "leaf"])
    project.create("top")
    assert project.versions() == {"top": "1.0", "deep": "1.0", "leaf": "6.0"}


def test_several_faults_are_all_repaired(project, index):
    publish_leaf(index, "twig")
    index.add("einops", "1.0", "2019-01-01")
    code = "from twig import old\nimport einops"
    index.add("thesis", "1.0", "2021-06-01", code, requires=["twig"])
    project.create("paper", "thesis")
    assert project.versions() == {**HELD, "thesis": "1.0", "twig": "1.1", "einops": "1.0"}


def test_an_undeclared_module_is_added_and_leaves_with_its_importer(project, index):
    index.add("importlib-resources", "1.0", "2019-01-01")
    index.add("sloppy", "1.0", "2021-06-01", "import importlib_resources")
    assert "Added importlib-resources 1.0" in project.create("sloppy", "leaf").stderr
    assert "sloppy" in project.envctl("why", "importlib-resources").stdout
    project.envctl("remove", "sloppy")
    assert project.versions() == {"leaf": "6.0"}


@pytest.mark.parametrize(
    ("packages", "further"),
    [
        (["paper==1.0", "leaf==6.0"], ""),
        (["paper==1.0", "leaf>=2"], ""),
        (["paper==1.0"], 'constraints = ["leaf==6.0"]'),
    ],
    ids=["pin", "range", "constraint"],
)
def test_a_pin_never_moves_and_the_refusal_names_what_may_work(project, packages, further):
    said = project.write(packages, further).envctl("create", status=1).stderr
    assert "cannot import name 'old'" in said and "may work with `leaf<2`" in said
    assert said.count("Trying the imports") == 1 or "leaf>=2" in packages
    assert not (project.folder / "envctl.lock").exists()


def test_a_broken_pin_is_refused_with_a_newer_release_and_why_answers(project, index):
    index.add("stale", "1.0", "2021-06-01", "from collections import Mapping", requires=["leaf<2"])
    index.add("stale", "2.0", "2023-06-01")
    assert "with `stale==2.0`" in project.refusal("stale==1.0")
    assert "stale 1.0 needs leaf<2" in project.envctl("why", "leaf").stdout


def test_a_newest_release_that_is_broken_gives_way_to_the_one_before(project, index):
    index.add("leaf", "6.1", "2024-01-01", "import leaf.forgotten")
    assert "Held back leaf 6.0" in project.create("leaf").stderr
    index.add("leaf", "6.2", "2024-01-02")
    assert project.planned("update", "leaf") == {"leaf": "6.2"}


def test_a_repair_does_not_break_what_worked(project, index):
    index.add("leaf", "7.0", "2024-01-01", "new = 1")
    index.add("modern", "1.0", "2024-02-01", "from leaf import new", requires=["leaf"])
    project.create("modern")
    assert "`import paper` fails" in project.envctl("add", "paper", status=1).stderr
    project.envctl("add", "paper", "--allow-broken")
    assert project.versions()["leaf"] == "7.0"


def test_a_package_of_the_base_is_shadowed_by_a_release_that_works(project, index):
    index.add("iniconfig", "1.0", "2020-01-01", "old = 1")
    index.add("user", "1.0", "2021-06-01", "from iniconfig import old", requires=["iniconfig"])
    project.create("user")
    assert project.versions() == {"user": "1.0", "iniconfig": "1.0"}


def test_the_module_that_users_import_by_custom_is_tried_too(project, index):
    files = {"stats/__init__.py": "", "stats/api.py": "from leaf import old"}
    index.add("stats", "1.0", "2021-06-01", files=files, requires=["leaf"])
    assert "`import stats.api` fails" in project.create("stats").stderr
    project.python("import stats.api")


def test_the_module_of_an_extra_is_tried_when_the_extra_is_asked_for(world, project, index):
    files = {"frames/__init__.py": "", "frames/data_table.py": "from leaf import old"}
    index.add("frames", "1.0", "2021-06-01", files=files, requires=["leaf; extra == 'data-table'"])
    assert "repair" not in project.create("frames", "leaf").stderr
    other = world.project("other")
    assert "`import frames.data_table` fails" in other.create("frames[data-table]").stderr
    other.python("import frames.data_table")


def publish_plots(index, code):
    """Its top module imports nothing."""
    files = {"plots/__init__.py": "", "plots/models/__init__.py": code, "plots/models/axes.py": ""}
    index.add("plots", "1.0", "2021-06-01", files=files, requires=["leaf"])


def test_the_subpackages_of_a_pinned_release_are_tried(project, index):
    publish_plots(index, "from leaf import old")
    assert "`import plots.models` fails" in project.create("plots==1.0").stderr
    project.python("import plots.models")


def test_a_subpackage_gets_what_its_author_took_for_granted(project, index):
    index.add("six", "1.0")
    publish_plots(index, "import six")
    assert "Added six 1.0" in project.create("plots==1.0").stderr


@pytest.mark.parametrize(
    "code", ["import not_installed", "raise ImportError('install plots[maps]')"]
)
def test_a_subpackage_that_needs_an_optional_package_is_no_fault(project, index, code):
    publish_plots(index, code)
    said = project.create("plots==1.0").stderr
    assert "Trying" in said and "repair" not in said and "warning" not in said


def test_a_release_with_invalid_metadata_is_not_called_a_conflict(project, index):
    index.add("arcade", "0.21", requires=["leaf>=1..x"])
    said = project.refusal("arcade==0.21")
    assert "leaf>=1..x" in said and "take another release" in said and "--override" not in said


def test_a_module_for_numpy_1_is_repaired_though_it_loads(tmp_path, project, index):
    # The manifest has neither release.
    index.add("numpy", "1.99", "2024-02-05")
    index.add("numpy", "2.0", "2024-08-18")
    code = """const char* text = "_ARRAY_API is not PyCapsule object";
        extern "C" void* PyImport_ImportModule(const char*);
        extern "C" void* PyInit_core() { return PyImport_ImportModule("numpy"); }"""
    library = compile_library(tmp_path / "core.so", code)
    # Its name does not say that it is a module, so the trial only opens it, which works.
    files = {"mols/__init__.py": "", "mols/core.so": library.read_bytes()}
    index.add("mols", "1.0", "2024-03-01", files=files, requires=["numpy>=1.99,<=2.0"])
    assert "Held back numpy 1.99" in project.create("mols").stderr
