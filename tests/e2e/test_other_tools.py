"""What other tools leave: pyproject.toml, uv.lock, pylock.toml and venvs."""

import shutil
import sys

import pytest
from index_server import World
from kit import ENVCTL, make_wheel
from sources import commit, project_files, within, write_tree

PYPROJECT = """
[project]
name = "Paper"
version = "1"
requires-python = ">=3.8"
dependencies = ["aa", "winonly; sys_platform == 'win32'"]
[project.optional-dependencies]
train = ["bb"]
all = ["paper[train]", "cc"]
[dependency-groups]
Unit_Tests = ["dd"]
dev = [{ include-group = "unit-tests" }]
"""


@pytest.fixture
def world(tmp_path):
    with World(tmp_path) as world:
        for version in ("1.0", "2.0", "3.0"):
            world.main.add("aa", version, f"202{version[0]}-01-01", "old = 1" * (version < "3"))
        for name in ("bb", "cc", "dd"):
            world.main.add(name, "1.0")
        yield world


@pytest.fixture
def project(world):
    project = world.project()
    (project.folder / "pyproject.toml").write_text(PYPROJECT)
    return project


def test_extras_and_groups(project):
    assert set(project.plan("-r", "pyproject.toml")) == {"aa"}
    assert set(project.plan("-r", "pyproject.toml", "--extra", "all")) == {"aa", "bb", "cc"}
    assert set(project.plan("--group", "dev")) == {"aa", "dd"}
    assert "did you mean `train`" in project.refusal("--extra", "trian")
    assert "choose among" in project.refusal("--group", "benchmarks")


def test_dependencies_in_other_files_and_ones_that_need_a_build(project):
    text = '[project]\nname = "p"\ndynamic = ["dependencies"]\n'
    write_tree(project.folder, {"pyproject.toml": text, "needs.txt": "bb"})
    assert "-e " in project.refusal("-r", "pyproject.toml")
    text += '[tool.setuptools.dynamic]\ndependencies = { file = ["needs.txt"] }'
    (project.folder / "pyproject.toml").write_text(text)
    assert set(project.plan("-r", "pyproject.toml")) == {"bb"}


def test_uvs_sources_keep_a_name_from_the_public_index(world, project):
    private = world.index("private")
    private.add("bb", "0.5")
    private.add("aa", "9.0")
    write_tree(project.folder / "libs/cc", project_files("cc", "0.1"))
    text = f"""
    [tool.uv]
    constraint-dependencies = ["aa<3"]
    sources = {{ bb = {{ index = "lab" }}, cc = {{ workspace = true }} }}
    workspace.members = ["libs/*"]
    index = [{{ name = "lab", url = "{private.url}", explicit = true }}]
    """
    (project.folder / "pyproject.toml").write_text(PYPROJECT + text)
    assert project.plan("--extra", "all") == {"aa": "2.0", "bb": "0.5", "cc": "0.1"}


def test_a_uv_lock_gives_versions_that_give_way(project):
    entry = '[[package]]\nname = "aa"\nversion = "{}"\nresolution-markers = ["python_version {}"]\n'
    lock = "version = 1\n" + entry.format("1.0", ">= '3.8'") + entry.format("3.0", "< '3.8'")
    (project.folder / "uv.lock").write_text(lock)
    assert project.plan("-r", "pyproject.toml", "aa>1") == {"aa": "3.0"}
    project.create("-r", "uv.lock")
    assert project.versions() == {"aa": "1.0"}
    assert "aa==" not in project.text("envctl.toml")
    (project.folder / "uv.lock").write_text(lock.replace("1.0", "2.0"))
    project.envctl("add", "-r", "pyproject.toml")
    assert project.versions() == {"aa": "2.0"}


def test_an_exported_pylock_serves_uv_and_envctl(world, project):
    wheel = make_wheel(project.folder / "dist", "local", "1.0")
    project.envctl("lock", "--base", sys.executable, "aa<3", "bb", wheel)
    project.envctl("export", "pylock", "-o", "pylock.toml")
    uv = ENVCTL.parents[1] / "libexec/envctl/uv"
    project.execute(uv, "pip", "install", "-p", sys.executable, "-t", "out", "-r", "pylock.toml")
    found = {each.name for each in (project.folder / "out").glob("*.dist-info")}
    assert found == {"aa-2.0.dist-info", "bb-1.0.dist-info", "local-1.0.dist-info"}
    planned = world.project("other").plan("-r", project.folder / "pylock.toml")
    assert planned == {"aa": "2.0", "bb": "1.0", "local": "1.0"}


def test_pylock_follows_the_lock_and_not_the_environment(project):
    project.create("aa")
    project.envctl("lock", "bb")
    assert 'name = "bb"' in project.envctl("export", "pylock").stdout
    assert 'name = "bb"' not in project.envctl("export", "pylock", "--generation", "g1").stdout


def test_a_repositorys_subdirectory_is_kept_in_every_form(world, project):
    repository = world.root / "repository"
    commit(repository, {**project_files("outer"), **within("py", project_files("bb", "0.7"))})
    source = f'bb = {{ git = "{repository.as_uri()}", subdirectory = "py" }}'
    (project.folder / "pyproject.toml").write_text(f"{PYPROJECT}[tool.uv.sources]\n{source}")
    project.create("--extra", "train")
    project.envctl("export", "pylock", "-o", "pylock.toml")
    project.envctl("export", "requirements", "-o", "requirements.txt")
    project.execute(sys.executable, "-m", "venv", "--without-pip", "v")
    uv = ENVCTL.parents[1] / "libexec/envctl/uv"
    project.execute(uv, "pip", "install", "-p", "v", "-r", "pylock.toml")
    for option, name in [("-r", "pylock.toml"), ("-r", "requirements.txt"), ("--from", "v")]:
        assert world.project("other").plan(option, project.folder / name)["bb"] == "0.7"


def test_only_what_torch_brings_is_chosen_again(world, project):
    world.main.add("triton", "0.1")
    text = 'lock-version = "1.0"\n[[packages]]\nname = "triton"\nversion = "0.1"'
    (project.folder / "pylock.toml").write_text(text)
    assert project.plan("-r", "pylock.toml") == {"triton": "0.1"}


@pytest.fixture
def venv(world):
    world.main.add("paper", "1.0", "2022-06-01", "from aa import old", requires=["aa"])
    world.main.add("stranded", "1.0", requires=["nowhere"])
    maker = world.project("maker")
    maker.execute(sys.executable, "-m", "venv", "--without-pip", "v")
    private = make_wheel(world.root / "private", "private", "1.0").parent
    gone = make_wheel(world.root / "gone", "cc", "1.0")
    mine = write_tree(world.root / "mine", project_files("mine"))
    uv = [ENVCTL.parents[1] / "libexec/envctl/uv", "pip", "install", "-p", "v", "--no-deps"]
    names = ["paper", "aa", "bb", "stranded", "private", gone, "-e", mine]
    maker.execute(*uv, "-i", world.main.url, "-f", private, *names)
    shutil.rmtree(gone.parent)
    world.main.add("paper", "2.0", "2024-01-01")
    world.main.add("bb", "2.0", "2024-01-01")
    return maker.folder / "v"


def test_a_broken_venv_becomes_a_project_that_works(world, venv):
    project = world.project("adopted")
    assert (
        f"--from {venv}" in project.envctl("check", "--python", venv, "--import", status=1).stderr
    )
    said = project.create("--from", venv / "bin/python").stderr
    assert project.versions() == {"paper": "1.0", "aa": "2.0", "bb": "1.0", "mine": "1.0"}
    assert "Changed: aa 3.0 -> 2.0" in said
    assert "Not carried over: cc 1.0, private 1.0, stranded 1.0" in said
    assert all(f"`{name}` is left out" in said for name in ("cc", "private", "stranded"))
    assert project.python("import mine; print(mine.__file__)").startswith(f"{world.root}/mine/")
    assert '"aa"' not in project.text("envctl.toml")


def test_a_venv_whose_python_is_gone_is_read_all_the_same(world, venv):
    shutil.rmtree(venv / "bin")
    project = world.project("adopted")
    assert project.plan("--from", venv)["bb"] == "1.0"
    assert "Python" in project.refusal("--from", world.home)
