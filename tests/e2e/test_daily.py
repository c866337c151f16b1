"""add, remove, update, list, why and rollback."""

import subprocess
import sys

import pytest
from kit import ENVCTL, ROOT, make_wheel
from sources import extension, project_files, write_tree


def version_in(project, name):
    return project.python(f"import {name}; print({name}.VERSION)")


def files_of(project):
    names = ("envctl.toml", "envctl.lock", ".envctl/current")
    return [(project.folder / name).read_bytes() for name in names]


@pytest.fixture
def project(site):
    """A stand-in for torch, newer than any real one, is installed; another has come out since."""
    site.add_wheel("torch", "91.0")
    site.add_wheel("leaf", "1.0")
    made = site.create("torch", "leaf")
    site.add_wheel("torch", "92.0")
    site.add_wheel("leaf", "2.0")
    site.add_wheel("tool", "1.0", requires=["leaf", "extra-part; extra == 'more'"])
    site.add_wheel("extra-part", "1.0")
    return made


def test_add_and_remove_keep_the_file_and_the_other_versions(project):
    file = project.folder / "envctl.toml"
    before = file.read_text().replace('"leaf",', "'Leaf',  # for the data") + "# the end\n"
    file.write_bytes(before.replace("\n", "\r\n").encode())
    file.chmod(0o640)
    result = project.envctl("add", "tool[more]", "leaf")
    assert [line for line in result.stderr.splitlines() if line[0] in "+-~"] == [
        "+ extra-part 1.0",
        "+ tool 1.0",
    ]
    assert file.read_text() == before.replace("data\n", 'data\n  "tool[more]",\n')
    assert "- extra-part 1.0" in project.envctl("remove", "Tool").stderr
    assert file.read_bytes() == before.replace("\n", "\r\n").encode()
    assert file.stat().st_mode & 0o777 == 0o640
    project.python("import tool", status=1)


def test_a_bare_name_keeps_the_pin_that_is_there(project):
    project.envctl("add", "leaf<2")
    assert "Nothing to do" in project.envctl("add", "leaf").stderr


def test_remove_explains_what_it_cannot_remove(project):
    project.envctl("add", "tool[more]")
    assert "envctl why extra-part" in project.envctl("remove", "extra_part", status=1).stderr
    assert "did you mean `tool`" in project.envctl("remove", "toll", status=1).stderr
    assert "leaf stays" in project.envctl("remove", "leaf").stderr


@pytest.mark.parametrize("way", ["add", "create", "by hand", "with a bare torch"])
def test_torch_moves_only_on_request(site, project, way):
    site.add_wheel("greedy", "1.0", requires=["torch>=92"])
    file = project.folder / "envctl.toml"
    if way == "by hand":
        file.write_text(file.read_text().replace('"leaf"', '"leaf", "greedy"'))
    before = files_of(project)
    arguments = {"by hand": ["create"], "with a bare torch": ["add", "greedy", "torch"]}
    result = project.envctl(*arguments.get(way, [way, "greedy"]), status=1)
    assert "would replace torch 91.0 with 92.0" in result.stderr
    assert files_of(project) == before
    hinted = result.stderr.split("hint:")[1].split("`")[1]
    project.execute("sh", "-c", hinted.replace("envctl", str(ENVCTL)))
    assert version_in(project, "torch") == "92.0"


def test_an_older_release_is_taken_rather_than_move_torch(site, project):
    site.add_wheel("greedy", "1.0", requires=["torch<92"])
    site.add_wheel("greedy", "2.0", requires=["torch>=92"])
    project.envctl("add", "greedy")
    assert (version_in(project, "greedy"), version_in(project, "torch")) == ("1.0", "91.0")


def test_a_package_from_pip_cannot_move_torch(site, project):
    make_wheel(site.index, "greedy", "1.0", requires=["torch>=92"])
    make_wheel(site.index, "torch", "92.0")
    before = files_of(project)
    assert "torch" in project.envctl("add", "greedy", status=1).stderr
    assert files_of(project) == before


def test_what_was_compiled_against_torch_is_built_again(site, project):
    site.add_wheel("ninja", "99")
    code = "import torch; open('kernels/against.py', 'w').write(f'VERSION = {torch.VERSION!r}')"
    files = project_files("kernels", needs=["torch"], requires=["torch"], code=code)
    write_tree(project.folder / "kernels-source", {**files, "fast.c": extension("fast")})
    project.envctl("add", "./kernels-source")
    assert version_in(project, "kernels.against") == "91.0"
    project.envctl("add", "torch>=92")
    assert version_in(project, "kernels.against") == "92.0"


def test_a_locked_package_that_the_manifest_has_dropped_stays(site, project):
    for name in ("torch-91.0", "leaf-1.0"):
        (site.manifest / f"{name}.toml").unlink()
    project.envctl("add", "tool")
    assert (version_in(project, "leaf"), version_in(project, "torch")) == ("1.0", "91.0")


def test_a_misspelt_name_gets_its_line(project):
    (project.folder / "r.txt").write_text("# mine\ntooll\n")
    result = project.envctl("add", "-r", "r.txt", status=1)
    assert "r.txt:2: there is no package `tooll`" in result.stderr
    assert "did you mean `tool`" in result.stderr
    file = project.folder / "envctl.toml"
    file.write_text('\nprofile = "cuad"\n' + file.read_text())
    assert "envctl.toml:2: there is no profile" in project.envctl("create", status=1).stderr


def test_update_leaves_the_stack_unless_asked(project):
    assert "~ leaf 1.0 -> 2.0" in project.envctl("update", "--dry-run").stdout
    assert version_in(project, "leaf") == "1.0"
    assert "--stack" in project.envctl("update").stderr
    assert (version_in(project, "leaf"), version_in(project, "torch")) == ("2.0", "91.0")
    assert "~ torch 91.0 -> 92.0" in project.envctl("update", "--stack").stderr


def test_update_of_a_name_moves_only_that(project):
    assert "did you mean `torch`" in project.envctl("update", "toch", status=1).stderr
    project.envctl("update", "torch")
    assert (version_in(project, "leaf"), version_in(project, "torch")) == ("1.0", "92.0")


def test_a_wheel_and_an_editable_folder_are_named_from_the_project(project):
    make_wheel(project.folder / "dist", "own-wheel", "3.0")
    write_tree(project.folder / "mine", project_files("mine"))
    inside = project.folder / "dist"
    command = f"cd {inside} && {ENVCTL} add own_wheel-3.0-py3-none-any.whl -e ../mine"
    project.execute("sh", "-c", command)
    assert str(project.folder / "mine") in project.python("import mine; print(mine.__file__)")
    assert project.json("list", "mine")["packages"][0]["location"] == "./mine"
    assert version_in(project, "own_wheel") == "3.0"
    project.envctl("remove", "mine")
    assert "mine" not in (project.folder / "envctl.toml").read_text()


def test_list_and_why_read_the_lock(project):
    project.envctl("add", "tool[more]")
    assert project.envctl("list", "EXTRA_").stdout.split()[3:] == ["extra-part", "1.0", "pypi"]
    assert project.json("list", "tool", "--generation", "g1") == {"packages": []}
    assert project.envctl("why", "extra-part").stdout == (
        "extra-part 1.0 (pypi)\n  envctl.toml -> tool[more] 1.0 needs extra-part\n"
    )
    chains = [claim["chain"] for claim in project.json("why", "leaf")["claims"]]
    assert chains == [["envctl.toml"], ["envctl.toml", "tool 1.0"]]


def test_rollback_restores_all_three_and_follows_what_was_live(project):
    first = files_of(project)
    assert "no generation before" in project.envctl("rollback", status=1).stderr
    project.envctl("add", "tool")
    assert "- tool 1.0" in project.envctl("rollback").stderr
    assert files_of(project) == first
    project.envctl("add", "extra-part")
    project.envctl("rollback")
    assert files_of(project) == first
    project.envctl("rollback", "g2")
    assert "Nothing to do" in project.envctl("create", "--locked").stderr
    listed = project.json("generations")["generations"]
    assert [(each["parent"], each["live"]) for each in listed] == [
        (None, False),
        ("g1", True),
        ("g1", False),
    ]
    assert "+extra-part" in project.envctl("generations").stdout


def test_rollback_keeps_an_edit_that_was_never_applied(project):
    project.envctl("add", "tool")
    file = project.folder / "envctl.toml"
    file.write_text(file.read_text() + "# an hour's work\n")
    assert "envctl.toml.unapplied" in project.envctl("rollback").stderr
    assert "an hour's work" in (project.folder / "envctl.toml.unapplied").read_text()


def test_rollback_of_another_prefix_leaves_this_project_alone(site, project):
    other = site.create("leaf", name="other")
    other.envctl("add", "tool")
    before = files_of(project)
    project.envctl("rollback", "--prefix", other.prefix)
    assert (other.generation().name, files_of(project)) == ("g1", before)


@pytest.mark.parametrize("command", ["add x", "remove x", "update", "list", "why x", "rollback"])
def test_outside_a_project_the_next_step_is_named(site, command):
    project = site.project()
    assert "envctl create" in project.envctl(*command.split(), status=1).stderr
    assert not list(project.folder.iterdir())


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("envctl rol", "rollback"),
        ("envctl add --dry", "--dry-run"),
        ("envctl create --profile cp", "cpu"),
        ("envctl manifest che", "check"),
        ("envctl why lea", "leaf"),
        ("envctl rollback g", "g1"),
    ],
)
def test_bash_completes(site, line, offered):
    project = site.project()
    if offered in ("leaf", "g1"):
        site.add_wheel("leaf", "1.0")
        site.create("leaf")
    script = (
        f'eval "$({ENVCTL} completion bash)"; COMP_WORDS=({line}); '
        f'COMP_CWORD={line.count(" ")}; _envctl {ENVCTL}; echo "${{COMPREPLY[@]}}"'
    )
    assert project.execute("bash", "-c", script).stdout == offered + "\n"


def test_the_command_reference_is_current():
    script = ROOT / "scripts/command-reference.py"
    made = subprocess.check_output([sys.executable, script, ENVCTL], text=True)
    assert made == (ROOT / "docs/commands.md").read_text(), f"run {script} as it says"
