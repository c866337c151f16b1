"""Several environments in one project."""

import shutil
import sys

import pytest
from index_server import World
from kit import ENVCTL
from sources import project_files, write_tree

DEV = '[environments.dev]\npackages = ["bb"]'


@pytest.fixture
def world(tmp_path):
    with World(tmp_path, mirrored=True) as world:
        for version in ("1.0", "2.0", "3.0"):
            world.main.add("aa", version, f"202{version[0]}-01-01", "old = 1" * (version < "3"))
        world.main.add("bb", "1.0")
        world.main.add("cc", "1.0")
        yield world


@pytest.fixture
def project(world):
    return world.project().write(["aa"], DEV)


def tracked(project):
    return {each.name: each.read_text() for each in project.folder.glob("envctl*")}


def locked(project, *arguments):
    packages = project.json("list", *arguments)["packages"]
    return {each["name"]: each["version"] for each in packages if each["source"] != "base"}


def test_lock_installs_nothing_and_create_changes_no_tracked_file(project):
    project.envctl("lock")
    before = tracked(project)
    assert set(before) == {"envctl.toml", "envctl.lock", "envctl.dev.lock"}
    assert not project.prefix.exists()
    project.envctl("sync", "--env", "dev")
    project.envctl("create")
    assert tracked(project) == before
    project.envctl("run", "--env", "dev", "python", "-c", "import aa, bb")
    project.python("import bb", ENVCTL_ENV="dev")
    project.python("import bb", status=1)
    project.envctl("run", "--env=default", "python", "-c", "import bb", status=1, ENVCTL_ENV="dev")
    assert (project.prefix / ".gitignore").read_text() == "*\n"
    assert "Nothing to do" in project.envctl("sync", ENVCTL_ENV="dev").stderr


def test_the_first_create_locks_all_and_a_later_release_changes_none(world, project):
    project.envctl("create")
    before = tracked(project)
    world.main.add("aa", "4.0")
    project.envctl("create", "--env", "dev")
    assert tracked(project) == before


def test_a_new_environment_starts_from_the_versions_that_are_locked(world):
    project = world.project().write(["aa"])
    project.envctl("create")
    lock = project.text("envctl.lock")
    world.main.add("aa", "4.0")
    project.envctl("create", "--env", "Dev", "bb")
    assert "[environments.dev]" in project.text("envctl.toml")
    assert locked(project, "--env", "dev") == {"aa": "3.0", "bb": "1.0"}
    assert project.text("envctl.lock") == lock
    assert project.envctl("run", "true").stderr == ""


def test_a_lock_prefers_the_versions_of_the_others_and_moves_none(world):
    project = world.project().write(["aa"], '[environments.old]\npackages = ["aa<3"]')
    project.envctl("lock", "--env", "old")
    project.envctl("lock")
    assert locked(project)["aa"] == "2.0"
    project.envctl("lock", "--env", "new", "aa>=3")
    assert (locked(project)["aa"], locked(project, "--env", "new")["aa"]) == ("2.0", "3.0")
    before = tracked(project)
    project.envctl("lock")
    assert tracked(project) == before


def test_update_moves_all_unless_one_is_named(world, project):
    project.envctl("lock")
    world.main.add("aa", "4.0")
    project.envctl("update", "aa")
    assert locked(project, "--env", "dev")["aa"] == "4.0"
    world.main.add("aa", "5.0")
    project.envctl("update", "--env", "dev")
    assert (locked(project)["aa"], locked(project, "--env", "dev")["aa"]) == ("4.0", "5.0")


def test_the_variable_chooses_what_update_moves(world, project):
    project.envctl("lock")
    world.main.add("aa", "4.0")
    project.envctl("update", ENVCTL_ENV="dev")
    assert (locked(project)["aa"], locked(project, "--env", "dev")["aa"]) == ("3.0", "4.0")


def test_one_that_is_locked_alone_shares_versions_and_changes_no_other(world):
    project = world.project().write(["aa"])
    project.envctl("lock")
    lock = project.text("envctl.lock")
    world.main.add("aa", "4.0")
    project.write(["aa"], f"{DEV}\n[environments.docs]").envctl("lock", "--env", "dev")
    assert locked(project, "--env", "dev")["aa"] == "3.0"
    assert project.text("envctl.lock") == lock and "envctl.docs.lock" not in tracked(project)


def test_the_locks_are_no_part_of_the_projects_own_source(world):
    project = world.project().write(["mine @ ."], DEV)
    write_tree(project.folder, project_files("mine"))
    project.envctl("create")
    assert "Nothing to do" in project.envctl("create", "--locked").stderr


def test_rollback_of_a_prefix_leaves_another_environments_lock_alone(world, project):
    elsewhere = ["--prefix", world.root / "elsewhere"]
    project.envctl("create", "--env", "dev", *elsewhere)
    project.envctl("add", "--env", "dev", "cc", *elsewhere)
    before = tracked(project)
    assert "No project file was changed" in project.envctl("rollback", *elsewhere).stderr
    assert tracked(project) == before
    project.envctl("rollback", "--env", "dev", *elsewhere, "g1")
    assert "cc" not in project.text("envctl.toml")


def test_a_repair_reaches_the_other_locks(world):
    world.main.add("paper", "1.0", "2022-06-01", "from aa import old", requires=["aa"])
    project = world.project().write(["paper"], DEV)
    project.envctl("create")
    before = tracked(project)
    assert "Looking for" not in project.envctl("create", "--env", "dev").stderr
    assert locked(project, "--env", "dev")["aa"] == "2.0"
    assert tracked(project) == before


def test_an_environment_that_cannot_be_locked_here_stops_only_lock(world):
    project = world.project().write(["aa"], '[environments.site]\nbase = "/no/such/python"')
    assert "cannot lock the environment `site`" in project.envctl("create").stderr
    assert "/no/such/python" in project.envctl("lock", status=1).stderr
    project.envctl("lock", "--env", "default")


def test_rollback_restores_only_its_own_part(project):
    project.envctl("create")
    project.envctl("create", "--env", "dev")
    project.envctl("add", "--env", "dev", "cc")
    project.envctl("create", "--env", "docs", "bb")
    project.envctl("rollback", "--env", "dev")
    text = project.text("envctl.toml")
    assert "cc" not in text and "[environments.docs]" in text
    assert not list(project.folder.glob("*.unapplied"))
    for name in ("default", "dev", "docs"):
        assert project.envctl("run", "--env", name, "true").stderr == ""
        assert "Nothing to do" in project.envctl("create", "--locked", "--env", name).stderr


def test_run_warns_only_the_environments_that_an_edit_concerns(project):
    for name in ("default", "dev"):
        project.envctl("create", "--env", name)
    project.write(["aa"], DEV.replace("bb", "cc"))
    assert project.envctl("run", "true").stderr == ""
    assert "envctl create --env dev" in project.envctl("run", "--env", "dev", "true").stderr


def test_commands_within_an_environment_stay_in_it(project):
    project.envctl("create", "--env", "dev")
    project.envctl("run", "--env", "dev", ENVCTL, "run", "python", "-c", "import bb")


def test_wrong_names_and_keys_are_explained(project):
    assert "did you mean `dev`" in project.envctl("create", "--env", "dve", status=1).stderr
    assert "did you mean `dev`" in project.envctl("run", "--env", "dve", "true", status=1).stderr
    assert "create --env dev" in project.envctl("run", "--env", "dev", "true", status=1).stderr
    project.envctl("create", "--env", "../x", status=2)
    assert "top level" in project.envctl("remove", "--env", "dev", "aa", status=1).stderr
    project.write(["aa"], '[environments.dev]\npakages = ["bb"]')
    said = project.envctl("create", status=1).stderr
    assert "envctl.toml:4" in said and "did you mean `packages`" in said
    assert not project.prefix.exists()


def test_a_named_environment_moves_and_packs_like_any_other(world, project):
    write_tree(project.folder / "tool", project_files("tool"))
    project.envctl("add", "--env", "dev", "-e", "tool")
    project.envctl("pack", "--env", "dev", world.root / "pack")
    project.envctl("unpack", world.root / "pack", world.root / "unpacked")
    project.execute(world.root / "unpacked/bin/python", "-c", "import bb")
    project.envctl("verify", "--env", "dev")
    assert '"project-dev (' in project.envctl("export", "lmod", "--env", "dev").stdout

    moved = shutil.move(project.folder, world.root / "moved")
    project.folder = world.root
    code = "import tool; print(tool.__file__)"
    said = project.execute(f"{moved}/.envctl/envs/dev/bin/python", "-c", code).stdout
    assert said.startswith(f"{moved}/tool/")


def test_a_project_with_one_environment_keeps_its_two_files(world):
    project = world.project()
    project.envctl("lock", "--base", sys.executable, "aa")
    assert set(tracked(project)) == {"envctl.toml", "envctl.lock"}
    project.envctl("create", "--locked")


@pytest.mark.real
def test_a_laptop_and_a_cluster_share_the_top_levels_torch(real_project):
    project = real_project("laptop")
    (project.folder / "envctl.toml").write_text(
        'profile = "cpu"\n[environments.cluster]\nprofile = "cuda"\n'
        'target = { gpus = ["A100"], driver = "535.104.05" }\n'
    )
    laptop = project.json("lock", "torch==2.9.*")["stack"]
    cluster = project.json("lock", "--env", "cluster")["stack"]
    assert cluster.pop("cuda").startswith("12.")
    assert laptop == {name: cluster[name] for name in ("python", "torch")}
