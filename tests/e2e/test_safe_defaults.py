"""Verdicts that are true, work that is kept, and secrets and commands that stay where they are."""

import os
import shutil

import pytest
from index_server import World
from kit import ENVCTL, make_wheel
from sources import extension, project_files, write_tree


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
    for command in (["create"], ["create", "--locked"], ["add", "aa"]):
        assert "would not work" in project.envctl(*command, status=1).stderr


def test_what_was_left_untried_is_tried_by_the_next_create(world):
    world.main.add("broken", "1.0", code="raise ImportError")
    project = world.project()
    project.create("aa", "--no-trial")
    assert project.json("create", "--no-trial")["not_tried"] == ["the imports"]
    assert project.json("create")["ready"]
    project.envctl("add", "broken", "--no-trial")
    project.envctl("create", status=1)


def test_a_package_of_a_manifest_is_tried_too(site):
    site.add_wheel("broken", "1.0", files={"broken.py": "raise ImportError"})
    site.project().envctl(*site.create_arguments("broken"), status=1)


def test_an_overruled_requires_python_is_on_the_last_line(world):
    wheel = make_wheel(world.main.folder, "old", "1.0", requires=["aa\nRequires-Python: <3.5"])
    world.main.publish("old", wheel)
    line = last_line(world.project().create("old"))
    assert line.startswith("Installed") and line.endswith("old: it is made for Python <3.5")


def test_each_environment_runs_its_own_build_of_an_editable_extension(world):
    world.main.add("ninja", "99")
    project = world.project()
    source = {"fast.c": extension("fast", "VALUE", '#include "value.h"')}
    write_tree(project.folder / "mine", {**project_files("mine"), **source})
    for name, value in [("default", 1), ("other", 2)]:
        write_tree(project.folder, {"mine/value.h": f"#define VALUE {value}"})
        project.create("--env", name, "-e", "mine")
    assert project.python("import fast; print(fast.answer())") == "1"
    assert project.python("import fast; print(fast.answer())", ENVCTL_ENV="other") == "2"


def test_a_mirrors_build_must_match_its_hash(world):
    project = world.project()
    write_tree(project.folder / "mine", project_files("mine"))
    project.create("./mine")
    project.envctl("mirror", world.root / "saved")
    assert project.envctl("run", "true").stderr == ""
    (archive,) = world.root.glob("saved/builds/*.zst")
    archive.write_bytes(archive.read_bytes() + b"\x50\x2a\x4d\x18\0\0\0\0")
    shutil.rmtree(project.prefix)
    elsewhere = {"ENVCTL_MIRROR": world.root / "saved", "ENVCTL_CACHE": world.root / "node"}
    stranger = world.project("stranger", **elsewhere)
    assert "does not match its hash" in stranger.refusal(project.folder / "mine")
    next(world.root.glob("saved/builds/*.sha256")).unlink()
    result = project.envctl("create", "--locked", "--offline", status=1, **elsewhere)
    assert "does not match its hash" in result.stderr


def test_the_same_remove_finishes_the_other_locks(world):
    project = world.project().write(["aa", "bb"], "[environments.gpu]")
    project.envctl("create")
    before = project.text("envctl.gpu.lock")
    project.envctl("remove", "bb")
    (project.folder / "envctl.gpu.lock").write_text(before)
    project.envctl("remove", "bb")
    project.envctl("create", "--env", "gpu", "--locked")
    project.envctl("remove", "bb", status=1)


def test_the_options_of_srun_reach_it_as_words_and_no_shell(world):
    tools = write_tree(
        world.root / "tools", {"srun": '#!/bin/sh\nprintf "%s\\n" "$@" >words; exit 1'}
    )
    (tools / "srun").chmod(0o755)
    project = world.project(PATH=f"{tools}:/usr/bin:/bin")
    write_tree(project.folder / "mine", project_files("mine"))
    project.refusal("./mine", "--srun", "-C a100|h100 --comment 'a $(b)'")
    assert "-C\na100|h100\n--comment\na $(b)\n" in project.text("words")


def test_a_generation_is_flushed_before_it_is_named(world):
    project, log = world.project().write(["aa"]), world.root / "calls"
    project.execute("strace", "-o", log, "-e", "trace=syncfs,/^rename", ENVCTL, "create")
    assert log.read_text().index("syncfs(") < log.read_text().index('/g1"')


def test_a_private_project_file_has_a_private_copy(world):
    project = world.project().write(["aa"])
    (project.folder / "envctl.toml").chmod(0o600)
    project.envctl("create")
    assert (project.generation() / "envctl/envctl.toml").stat().st_mode & 0o777 == 0o400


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


def test_a_task_with_no_clear_end_takes_arguments_only_where_it_says(world):
    tasks = """[tasks]
        bare = 'echo | tee log'
        placed = 'echo "$@" | tee log'
        first = 'echo "$1"'
        later = 'true | true; echo'
        closed = 'echo; '
        behind = 'echo &'
        here = "cat <<'END'\\nx\\nEND"
        after = "true <<END\\nx\\nEND\\necho"
        """
    project = world.project().write([], tasks)
    project.envctl("create")
    (project.folder / "config").write_text("mine")
    for task in ("bare", "closed", "behind", "here"):
        assert '"$@"' in project.envctl("run", task, "config", status=1).stderr
    for task in ("placed", "first", "later", "after"):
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
    ("mode", "group", "obeyed"),
    [(0o1777, 0, False), (0o755, 61002, False), (0o755, 0, False), (0o775, 0, True)],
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
    write_tree(project.folder, {".git/hooks/README": "", "clone/.git/hooks/README": ""})
    project.envctl("create")
    outside = project.envctl("run", "printenv", "TRITON_CACHE_DIR").stdout.strip()
    os.makedirs(outside)
    for path in (
        ".git/hooks/pre-commit",
        "clone/.git/hooks/pre-commit",
        "envctl.toml",
        f"{outside}/kernel",
    ):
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
