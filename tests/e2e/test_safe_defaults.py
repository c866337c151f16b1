"""Verdicts that are true, work that is kept, and secrets and commands that stay where they are."""

import os
import shutil

import pytest
from index_server import World
from kit import ENVCTL
from sources import project_files, write_tree


@pytest.fixture
def world(tmp_path):
    with World(tmp_path, mirrored=True) as world:
        world.main.add("aa", "1.0")
        world.main.add("bb", "1.0")
        yield world


def last_line(result):
    return result.stderr.splitlines()[-1]


def test_what_was_not_tried_is_not_ready(world):
    world.main.add("homely", "1.0", code="import os; open(os.path.expanduser('~/.homely'))")
    project = world.project()
    assert last_line(project.create("aa")).startswith("Ready")
    result = project.envctl("add", "homely", "--json")
    assert last_line(result).startswith("Installed") and last_line(result).endswith(
        "not tried: homely"
    )
    assert '"not_tried": [\n    "homely"' in result.stdout
    assert "not tried: the imports" in last_line(project.envctl("add", "bb", "--no-trial"))


def test_a_lock_that_does_not_work_is_refused_too(world):
    world.main.add("broken", "1.0", code="raise ImportError")
    project = world.project()
    project.write(["broken"]).envctl("lock")
    assert "would not work" in project.envctl("create", "--locked", status=1).stderr
    project.envctl("create", "--locked", "--allow-broken")


def test_the_projects_own_path_does_not_stop_the_trial(world):
    world.main.add("aa", "2.0", "2021-01-01", "raise ImportError")
    project = world.project().write(["aa"], '[variables]\nPYTHONPATH = "{project}/src"')
    write_tree(project.folder, {"src/mine.py": ""})
    assert "Held back aa 1.0" in project.envctl("create").stderr


def test_a_pointer_of_git_lfs_is_not_built_into_a_package(world):
    project = world.project()
    pointer = {"mine/__init__.py": "version https://git-lfs.example/spec/v1\noid sha256:0\n"}
    write_tree(project.folder / "mine", {**project_files("mine"), **pointer})
    assert "git lfs pull" in project.refusal("./mine")


def test_an_edit_of_a_shared_file_is_mended_elsewhere_and_kept_by_gc(world):
    first, second = world.project("first"), world.project("second")
    for project in (first, second):
        project.create("aa")
    (file,) = first.generation().rglob("aa/__init__.py")
    file.chmod(0o644)
    file.write_text(file.read_text().replace("1.0", "6.6"))
    for project in (second, first):
        project.envctl("create")
        assert project.python("import aa; print(aa.VERSION)") == "1.0"
    first.envctl("gc", "--keep", "0")
    (saved,) = first.prefix.glob("g1.saved/**/aa/__init__.py")
    assert "6.6" in saved.read_text()


def test_rollback_keeps_later_tasks(world):
    project = world.project()
    project.create("aa")
    project.envctl("add", "bb")
    project.write(["aa", "bb"], '[tasks]\ntrain = "echo long"').envctl("create")
    project.envctl("rollback")
    result = project.envctl("run", "train")
    assert (result.stdout, result.stderr) == ("long\n", "") and "bb" not in project.text(
        "envctl.toml"
    )


def test_a_task_that_ends_in_a_pipe_takes_arguments_only_where_it_says(world):
    tasks = """[tasks]
        bare = 'echo | tee log'
        placed = 'echo "$@" | tee log'
        later = 'true | true; echo'"""
    project = world.project().write([], tasks)
    project.envctl("create")
    (project.folder / "config").write_text("mine")
    assert '"$@"' in project.envctl("run", "bare", "config", status=1).stderr
    for task in ("placed", "later"):
        assert project.envctl("run", task, "config").stdout == "config\n"
    assert project.text("config") == "mine"


def test_variables_are_expanded_as_in_a_shell_or_named(world):
    values = {"A": "$S/a", "B": "~/b:~", "C": "${GONE:-$S}/c", "D": "$$S 5$ $1", "E": "$GONE/e"}
    project = world.project(S="/s")
    project.write([], "[variables]\n" + "\n".join(f"{k} = '{v}'" for k, v in values.items()))
    project.envctl("create")
    result = project.envctl("run", "printenv", *values, status=1)
    assert result.stdout.splitlines() == [
        "/s/a",
        f"{world.home}/b:{world.home}",
        "/s/c",
        "$S 5$ $1",
    ]
    assert "E of envctl.toml is left out, because GONE is not set" in result.stderr


def test_the_same_add_finishes_the_other_locks(world):
    project = world.project().write(["aa"], "[environments.gpu]")
    project.envctl("create")
    before = project.text("envctl.gpu.lock")
    project.envctl("add", "bb")
    (project.folder / "envctl.gpu.lock").write_text(before)
    project.envctl("add", "bb")
    project.envctl("create", "--env", "gpu", "--locked")


def test_a_token_in_an_indexs_path_is_in_no_export_and_no_error(world):
    lab = world.index("hunter2")
    lab.add("inner", "1.0")
    url = lab.url.replace("hunter2", "${TOKEN}")
    project = world.project(TOKEN="hunter2")
    project.write(["inner"], f'[indexes]\nlab = "{url}"').envctl("create")
    assert "/${TOKEN}/files/inner" in project.envctl("export", "pylock").stdout
    lab.status = 503
    assert "hunter2" not in project.envctl("add", "aa", status=1).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's file")
@pytest.mark.parametrize(
    ("mode", "group", "obeyed"), [(0o1777, 0, False), (0o755, 61002, False), (0o775, 0, True)]
)
def test_another_users_project_above_counts_only_if_a_group_shares_it(world, mode, group, obeyed):
    own, job = world.project().write([]), world.project("shared/job")
    own.envctl("create")
    (world.root / "shared/envctl.toml").write_text('[tasks]\npython = "echo theirs"')
    for path in ("shared", "shared/envctl.toml"):
        os.chown(world.root / path, 61002, group)
    (world.root / "shared").chmod(mode)
    assert ("theirs" in job.envctl("run", "--prefix", own.prefix, "python", "-V").stdout) == obeyed


def test_the_sandbox_cannot_write_what_runs_outside_it(world):
    project = world.project(TMPDIR=world.root).write([])
    write_tree(project.folder, {".git/hooks/README": ""})
    project.envctl("create")
    outside = project.envctl("run", "printenv", "TRITON_CACHE_DIR").stdout.strip()
    os.makedirs(outside)
    for path in (".git/hooks/pre-commit", "envctl.toml", f"{outside}/kernel"):
        assert project.envctl("run", "--sandbox", "touch", path, status=None).returncode != 0
    project.envctl("run", "--sandbox", "sh", "-c", 'mkdir -p "$TRITON_CACHE_DIR" && touch result')


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_with_no_landlock_bubblewrap_confines_builds_and_trials(world, saboteur):
    secret = write_tree(world.home, {"secret": ""}) / "secret"
    code = f"import os; assert not os.path.exists({str(secret)!r})"
    project = world.project()
    write_tree(project.folder / "mine", project_files("mine", code=code))
    project.write(["mine @ ./mine"])
    assert "Ready" in project.execute(saboteur, "landlock", 0, ENVCTL, "create").stderr
