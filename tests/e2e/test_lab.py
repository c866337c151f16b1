"""Settings that are said once, `info`, and what users of other tools expect."""

import os
import shutil
import sys

import pytest
from index_server import World
from kit import ENVCTL


@pytest.fixture
def settings(site):
    site.add_wheel("aa", "1.0", requires=["bb"])
    site.add_wheel("bb", "1.0")
    (site.root / "site.toml").write_text('environments = "${ROOT}/scratch"\n')
    return {"ENVCTL_SITE_CONFIG": site.root / "site.toml", "ROOT": site.root}


def test_environments_live_where_the_settings_say_and_projects_keep_theirs(
    site, settings, either_python
):
    project = either_python("project", "aa", **settings)
    assert project.python("import sys; print(sys.prefix)").startswith(f"{site.root}/scratch/")
    project.envctl("create", "--env", "dev", "bb")
    (site.root / "site.toml").write_text('environments = "other"\n')
    project.execute(".envctl/envs/dev/bin/python", "-c", "import bb")
    assert "Nothing to do" in project.envctl("create").stderr

    copy = either_python("copy", **settings)
    shutil.copytree(project.folder, copy.folder, symlinks=True, dirs_exist_ok=True)
    assert "envctl create" in copy.envctl("run", "true", status=1).stderr
    assert "in the copy" in copy.execute("bash", "-c", ". .envctl/bin/activate", status=1).stderr
    project.execute("bash", "-ec", ". .envctl/bin/activate; python -c 'import aa'")
    copy.envctl("remove", "aa")
    assert copy.python("import sys; print(sys.prefix)").startswith(f"{site.root}/other/")
    project.folder = project.folder.rename(site.root / "moved")
    assert "Nothing to do" in project.envctl("create").stderr
    project.python("import aa")
    listed = [each["project"] for each in project.json("info", "--all")["environments"]]
    assert {str(copy.folder), str(project.folder)} <= set(listed)

    shutil.rmtree(site.root / "scratch")
    project.envctl("create", ENVCTL_SITE_CONFIG=os.devnull)
    project.python("import aa")


def test_a_first_create_that_fails_leaves_nothing(site, settings):
    site.add_wheel("broken", "1.0", files={"broken.py": "1 / 0"})
    project = site.project()
    project.envctl(*site.create_arguments("broken"), status=1, **settings)
    assert [*project.folder.iterdir(), *(site.root / "scratch").iterdir()] == []


def test_what_decides_the_lock_is_copied_into_a_new_project(site, settings):
    (site.root / "site.toml").write_text(
        'manifests = ["manifest"]\nmirror = "mirror"\nstore = "sites"\n'
        '[target]\ngpus = ["A100"]\ndriver = "535.104.05"'
    )
    (site.root / "envctl").mkdir()
    (site.root / "envctl/config.toml").write_text('store = "../mine"')
    project = site.project()
    project.variables |= {k: str(v) for k, v in settings.items()}
    project.variables |= {
        "XDG_CONFIG_HOME": str(site.root),
        "ENVCTL_CACHE": "",
        "ENVCTL_MIRROR": "",
    }
    project.envctl("create", "--base", sys.executable, "--driver", "550.54.15", "aa")
    text = (project.folder / "envctl.toml").read_text()
    assert "sm_80" in text and "550.54.15" in text and str(site.manifest) in text
    (site.root / "site.toml").write_text('[target]\ngpus = ["H100"]')
    assert "Nothing to do" in project.envctl("create").stderr
    assert project.json("info")["settings"]["store"] == {
        "value": f"{site.root}/mine",
        "origin": f"{site.root}/envctl/config.toml:1",
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [("enviroments = 'x'", "`environments`"), ("environments = '$NONE/x'", "`$NONE` is not set")],
)
def test_a_mistake_in_the_settings_is_named(site, settings, text, words):
    (site.root / "site.toml").write_text(text)
    said = site.project().envctl(*site.create_arguments("aa"), status=1, **settings).stderr
    assert words in said and "site.toml:1" in said


def test_the_forecast_and_info_count_what_is_there(site):
    site.add_wheel("many", "1.0", files={f"many/d{n % 9}/m{n}.py": f"N = {n}" for n in range(900)})
    project = site.project()
    said = project.envctl(*site.create_arguments("many")).stderr
    found = list(project.generation().rglob("*"))
    forecast = int(said.split(" files\n")[0].split()[-1].replace(",", ""))
    info = project.json("info")
    assert forecast == pytest.approx(len(found), rel=0.15)
    assert info["environments"][0]["inodes"] == pytest.approx(len(found), rel=0.01)
    assert info["store"]["inodes"] == pytest.approx(len(list(site.cache.rglob("*"))), rel=0.02)


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh"])
def test_activate_works_wherever_the_project_is_and_is_undone(site, settings, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    project = site.create("aa")
    project.folder = project.folder.rename(site.root / "a b $c")
    script = (
        "set -eu; before=$PATH; . ./.envctl/bin/activate; . ./.envctl/bin/activate; cd /\n"
        'python -c "import aa"; PATH=/module:$PATH; deactivate; test "$PATH" = "/module:$before"'
    )
    project.execute(shell, "-c", script)


def test_editors_are_led_to_the_live_generation(site, settings):
    project = site.create("bb")
    project.envctl("add", "aa")
    folder = project.prefix / "lib/site-packages"
    first = (folder / "envctl.pth").read_text().splitlines()[1]
    assert (folder / first / "aa/__init__.py").is_file()


def test_list_shows_a_tree_and_later_releases(tmp_path):
    with World(tmp_path, mirrored=True) as world:
        world.main.add("aa", "1.0", requires=["bb"])
        world.main.add("bb", "1.0")
        project = world.project()
        project.create("aa")
        world.main.add("bb", "2.0")
        assert "aa 1.0\n  bb 1.0\n" in project.envctl("list", "--tree").stdout
        outdated = project.json("list", "--outdated")["packages"]
        assert [(each["name"], each["latest"]) for each in outdated] == [("bb", "2.0")]


def test_lock_check_looks_at_every_environment_and_writes_nothing(site, settings):
    project = site.create("bb")
    project.envctl("lock", "--check")
    with (project.folder / "envctl.toml").open("a") as file:
        file.write('[environments.dev]\npackages = ["aa"]\n')
    assert "envctl.dev.lock" in project.envctl("lock", "--check", status=1).stderr
    project.envctl("lock", "--check", "--env", "default")
    assert not (project.folder / "envctl.dev.lock").exists()


def test_quiet_verbose_and_another_project(site, settings):
    outside, project = site.project("outside"), site.project()
    assert (
        outside.envctl(*site.create_arguments("bb"), "-q", "--project", project.folder).stderr == ""
    )
    assert sys.executable in outside.envctl("-v", "--project=../project", "add", "aa").stderr
    code = "import aa, os; print(os.getcwd())"
    said = outside.envctl("run", "--project", "../project", "python", "-c", code).stdout
    assert said == f"{outside.folder}\n" and not any(outside.folder.iterdir())


def test_pip_points_to_update_and_a_kernel_is_told_to_restart(site, settings):
    project = site.create("bb")
    pip = ["run", "python", "-m", "pip", "install", "-U"]
    assert "envctl update bb" in project.envctl(*pip, "bb", status=1).stderr
    assert "envctl add aa" in project.envctl(*pip, "aa", status=1).stderr
    add = ["run", "env", "JPY_PARENT_PID=1", ENVCTL, "add", "aa"]
    assert "restart the notebook's kernel" in project.envctl(*add).stderr
    assert "restart" not in project.envctl(*add).stderr
