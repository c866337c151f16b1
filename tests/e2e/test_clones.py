"""A repository's own files are enough, as people publish them."""

import shutil
import sys

import pytest
from index_server import World
from kit import ENVCTL, make_wheel
from sources import git, project_files, within, write_tree

PROJECT = '[project]\nname = "paper"\nversion = "1"\ndependencies = ["aa<2"]\n'
POETRY = '[tool.poetry]\nname = "paper"\n[tool.poetry.dependencies]\npython = "^3.8"\n'
SCRIPT = '# /// script\n# dependencies = ["aa<2"]\n# ///\n'


@pytest.fixture
def world(tmp_path):
    with World(tmp_path, mirrored=True) as world:
        for name in ("aa", "bb", "einops"):
            for version in ("1.0", "1.5", "2.0"):
                world.main.add(name, version)
        yield world


def clone(world, files):
    project = world.project()
    write_tree(project.folder, files)
    return project


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({"requirements.txt": "aa<2", "requirements-dev.txt": "bb"}, "1.5"),
        ({"requirements_gpu.txt": "aa<2"}, "1.5"),
        ({"requirements.txt": "  - pip:\n    - aa<2"}, "1.5"),
        ({"environment.yml": "dependencies:\n- pip:\n  - aa<2"}, "1.5"),
        ({"pyproject.toml": PROJECT, "requirements.txt": "aa==1.0"}, "1.0"),
        ({"pyproject.toml": "[tool.black]", "requirements.txt": "aa"}, "2.0"),
        (
            {"pyproject.toml": POETRY + 'aa = "~1.0"\nbb = { version = "*", optional = true }'},
            "1.0",
        ),
        (
            {
                "pyproject.toml": POETRY
                + 'aa = [{version = "^1.0", python = ">=3.8"}, {version = "2", python = "<3.8"}]',
                "poetry.lock": '[[package]]\nname = "aa"\nversion = "1.0"',
            },
            "1.0",
        ),
        ({"requirements.txt": "conda==23.7.4\naa @ file:///croot/aa_1660000000000/work"}, "2.0"),
        (
            {"requirements.txt": "ca-certificates=2023.12=h06a_0\nlame2=3=h7b_0\naa=1.5=pypi_0"},
            "1.5",
        ),
    ],
)
def test_a_bare_create_finds_the_list(world, files, version):
    assert clone(world, files).plan() == {"aa": version}


def test_a_scripts_own_list_comes_first(world):
    project = clone(world, {"run.py": SCRIPT, "requirements.txt": "bb"})
    assert project.plan("--for", "run.py") == project.plan("-r", "run.py") == {"aa": "1.5"}


@pytest.mark.parametrize("other", ["aa==2.0", "bb"])
def test_lists_that_disagree_need_a_choice(world, other):
    project = clone(world, {"pyproject.toml": PROJECT, "requirements.txt": other})
    assert "`-r FILE`" in project.create(status=2).stderr


def test_lists_that_the_readme_names_together_are_parts_of_one(world):
    files = {"environment.yml": "dependencies:\n- einops", "requirements.txt": "bb"}
    readme = {"README.md": "Install `environment.yml` and `requirements.txt`."}
    assert clone(world, files | readme).plan().keys() == {"einops", "bb"}
    files |= {"environment.yml": "dependencies:\n- einops==1.0", "requirements.txt": "einops==2.0"}
    assert "`-r FILE`" in clone(world, files | readme).create(status=2).stderr


def test_pins_that_exclude_each_other_give_way_only_on_request(world):
    world.main.add("cc", "1.0", requires=["aa==1.0"])
    world.main.add("cc", "2.0", requires=["aa==2.0"])
    project = clone(world, {"requirements.txt": "aa==2.0\ncc==1.0"})
    assert "`--loosen`" in project.refusal()
    assert project.plan("--loosen") == {"aa": "2.0", "cc": "2.0"}


def test_the_list_stays_the_truth(world):
    project = clone(world, {"requirements.txt": "-r more.txt", "more.txt": "aa==1.0\nbb"})
    assert "Taking `requirements.txt`" in project.create().stderr
    project.envctl("add", "einops")
    assert "Taking" not in project.envctl("create", "--locked").stderr
    write_tree(project.folder, {"more.txt": "aa>1", "below/file": ""})
    project.envctl("create", "--locked", status=1)
    project.execute("sh", "-c", 'cd below && "$0" create', ENVCTL)
    assert project.versions() == {"aa": "2.0", "einops": "2.0"}


def test_what_the_user_overruled_stays_so_until_its_line_changes(world):
    files = {"requirements.txt": "aa\nbb\n-c limits.txt\n", "limits.txt": "einops<9"}
    project = clone(world, files)
    project.create()
    project.envctl("add", "aa==1.0", "einops")
    project.envctl("remove", "bb")
    write_tree(project.folder, {"limits.txt": "einops<8"})
    project.envctl("update")
    assert project.versions() == {"aa": "1.0", "einops": "2.0"}
    write_tree(project.folder, {"requirements.txt": "aa>1\nbb>0\n"})
    project.envctl("create")
    assert project.versions() == {"aa": "2.0", "bb": "2.0", "einops": "2.0"}


def touch_list(project, name="requirements.txt"):
    (project.folder / name).write_text(project.text(name) + "\n# a comment\n")


def edit_project(project, old, new):
    assert old in project.text("envctl.toml")
    (project.folder / "envctl.toml").write_text(project.text("envctl.toml").replace(old, new, 1))


def test_the_users_tie_of_a_listed_index_stays(world):
    lab = world.index("lab")
    lab.add("own", "1.0")
    lab.add("bb", "0.1")
    project = clone(world, {"requirements.txt": f"--extra-index-url {lab.url}\nown\n"})
    project.create()
    edit_project(project, f'"{lab.url}" }}', f'"{lab.url}", packages = ["own"] }}')
    for name in ("aa", "bb"):
        write_tree(
            project.folder, {"requirements.txt": project.text("requirements.txt") + name + "\n"}
        )
        project.envctl("create")
    assert project.versions() == {"own": "1.0", "aa": "2.0", "bb": "2.0"}


def test_the_users_ranges_stay_beside_a_lists(world):
    world.main.add("cc", "1.0", requires=["aa", "bb"])
    project = clone(world, {"requirements.txt": "cc\n-c limits.txt", "limits.txt": "aa<9"})
    project.create()
    project.envctl("add", "--override", "aa==1.0")
    edit_project(project, "constraints = [", 'constraints = ["bb<2", ')
    write_tree(project.folder, {"limits.txt": "aa<8\nbb>0.5\neinops==1.0"})
    project.envctl("add", "einops")
    write_tree(project.folder, {"limits.txt": "einops==1.5"})
    project.envctl("update")
    assert project.versions() == {"aa": "1.0", "bb": "1.5", "cc": "1.0", "einops": "1.5"}


def test_a_loosened_pin_stays_so_until_its_line_changes(world):
    project = clone(world, {"requirements.txt": "aa==99"})
    project.create("--loosen")
    for _ in range(2):
        touch_list(project)
        project.envctl("create")
    write_tree(project.folder, {"requirements.txt": "aa==98"})
    project.envctl("create", status=1)


def test_a_lists_variables_are_followed_and_can_be_overruled(world):
    text = "dependencies:\n- pip:\n  - aa\nvariables:\n  DATA: /data\n  RUN_ID: '1'\n"
    project = clone(world, {"environment.yml": text + "  OLD: x\n"})
    project.create()
    edit_project(project, '"/data"', '"/mine"')
    write_tree(project.folder, {"environment.yml": text.replace("'1'", "'2'")})
    project.envctl("create")
    assert project.envctl("run", "sh", "-c", "echo $DATA $RUN_ID $OLD").stdout == "/mine 2\n"


def test_locked_passes_over_a_comment_but_not_over_another_tools_new_lock(world):
    lock = 'version = 1\n[[package]]\nname = "aa"\nversion = "1.0"\n'
    project = clone(world, {"pyproject.toml": PROJECT, "uv.lock": lock})
    project.create()
    before = project.text("envctl.toml")
    touch_list(project, "pyproject.toml")
    project.envctl("create", "--locked")
    write_tree(project.folder, {"uv.lock": lock.replace("1.0", "1.5")})
    project.envctl("create", "--locked", status=1)
    assert project.text("envctl.toml") == before
    project.envctl("create")
    assert project.versions() == {"aa": "1.5"}


def test_a_lists_paths_are_the_projects_wherever_the_command_runs(world):
    project = clone(world, {"below/file": "", **within("libs/own", project_files("own"))})
    wheel = make_wheel(project.folder / "wheels", "local", "1.0")
    write_tree(project.folder, {"requirements.txt": f"wheels/{wheel.name}\nown @ libs/own"})
    project.create()
    touch_list(project)
    project.execute("sh", "-c", 'cd below && "$0" add bb', ENVCTL)
    assert project.versions() == {"local": "1.0", "own": "1.0", "bb": "2.0"}


def test_a_lists_change_is_shown_with_that_of_another_list(world):
    project = clone(world, {"requirements.txt": "aa", "more.txt": "bb"})
    project.create()
    write_tree(project.folder, {"requirements.txt": "einops"})
    result = project.envctl("add", "-r", "more.txt")
    assert "- aa 2.0" in result.stdout + result.stderr


def test_a_member_that_only_another_member_needs_is_not_the_indexs(world):
    world.main.add("cc", "1.0")
    top = (
        '[project]\nname = "paper"\nversion = "1"\ndependencies = ["first"]\n'
        '[tool.uv.workspace]\nmembers = ["packages/*"]\n'
        "[tool.uv.sources]\nfirst = { workspace = true }\naa = { workspace = true }\n"
    )
    second = project_files("aa", "0.1", needs=["bb", "cc", "first"])
    second["pyproject.toml"] += '\n[tool.uv.sources]\nbb = { path = "../../bb" }\n'
    files = {
        "pyproject.toml": top,
        **within("packages/first", project_files("first", needs=["aa"])),
        **within("packages/second", second),
        **within("bb", project_files("bb", "0.2")),
    }
    assert clone(world, files).plan() == {"first": "1.0", "aa": "0.1", "bb": "0.2", "cc": "1.0"}


@pytest.mark.parametrize("split, version", [("3.8", "0.2"), ("3.19", "0.1")])
def test_a_source_for_some_pythons_holds_for_those(world, split, version):
    sources = (
        f"[tool.uv.sources]\naa = [{{ path = 'old', marker = \"python_version < '{split}'\" }},"
        f" {{ path = 'new', marker = \"python_version >= '{split}'\" }}]"
    )
    files = within("old", project_files("aa", "0.1")) | within("new", project_files("aa", "0.2"))
    assert clone(world, {"pyproject.toml": PROJECT + sources, **files}).plan() == {"aa": version}


def test_poetrys_older_table_of_tools_and_a_whole_python_version_are_read(world):
    oldest = f"{sys.version_info[0]}.{sys.version_info[1]}.1"
    text = POETRY + f'[tool.poetry.dev-dependencies]\nbb = {{version = "*", python = ">={oldest}"}}'
    assert clone(world, {"pyproject.toml": text}).plan("--group", "dev") == {"bb": "2.0"}


@pytest.mark.parametrize("tool", ["uv", "poetry"])
def test_a_branch_is_held_to_the_commit_of_the_lock_that_was_made_for_it(world, tool):
    source = world.root / "own.git"
    write_tree(source, project_files("own", "1.0"))
    git(source, "init", "-qb", "main")
    git(source, "add", ".")
    git(source, "commit", "-qm", "first")
    commit = (source / ".git/refs/heads/main").read_text().strip()
    write_tree(source, project_files("own", "2.0"))
    git(source, "commit", "-qam", "second")
    git(source, "branch", "next")
    url = source.as_uri()
    wanted = f'own = {{ git = "{url}", branch = "main" }}'
    listed, locked = {
        "uv": (
            PROJECT.replace("aa<2", "own") + "[tool.uv.sources]\n" + wanted,
            f'git = "{url}?branch=main#{commit}"',
        ),
        "poetry": (
            POETRY + wanted,
            f'type = "git", url = "{url}", reference = "main", resolved_reference = "{commit}"',
        ),
    }[tool]
    lock = f'version = 1\n[[package]]\nname = "own"\nversion = "1.0"\nsource = {{ {locked} }}'
    project = clone(world, {"pyproject.toml": listed, f"{tool}.lock": lock})
    assert project.plan() == {"own": "1.0"}
    write_tree(project.folder, {"pyproject.toml": listed.replace('"main"', '"next"')})
    assert project.plan() == {"own": "2.0"}


def test_a_list_that_a_build_script_reads_is_followed(world):
    code = "NEEDS = open('needs/base.txt').read().split()"
    files = project_files("paper", static=False, code=code)
    files["pyproject.toml"] += '\n[tool.backend]\nneeds = "needs/base.txt"'
    project = clone(world, {**files, "needs/base.txt": "aa==1.0"})
    project.create()
    write_tree(project.folder, {"needs/base.txt": "aa==1.5"})
    project.envctl("create", "--locked", status=1)
    project.envctl("create")
    assert project.versions() == {"paper": "1.0", "aa": "1.5"}


def test_an_extra_is_followed_with_its_package(world):
    files = project_files("paper")
    extras = "\n[project.optional-dependencies]\nmore = ['aa']\n"
    project = clone(world, {**files, "pyproject.toml": files["pyproject.toml"] + extras})
    project.create("--extra", "more")
    assert project.versions() == {"paper": "1.0", "aa": "2.0"}
    text = project.text("pyproject.toml").replace("'aa'", "'bb'")
    write_tree(project.folder, {"pyproject.toml": text})
    project.envctl("lock", "--check", status=1)
    project.envctl("create")
    assert project.versions() == {"paper": "1.0", "bb": "2.0"}


def test_a_package_is_installed_in_place_with_what_its_backend_asks_for(world):
    files = project_files("paper", needs=["aa"], static=False)
    files["backend.py"] += "\ndef get_requires_for_build_editable(settings): return ['bb']\n"
    files["backend.py"] += (
        "def build_editable(*words, build=build_editable):\n    import bb\n    return build(*words)"
    )
    project = clone(world, files)
    assert "the project's own package" in project.create().stderr
    assert project.versions() == {"paper": "1.0", "aa": "2.0"}


def test_an_exported_environment_keeps_its_python_packages_and_names_the_rest(world):
    lines = [
        "ca-certificates=2023.08=h06a_0",
        "einops=1.5=py311_0",
        "mkl_fft=1.3=py311_0",
        "odd=1=h5_0",
    ]
    project = clone(world, {"environment.yml": "dependencies:\n- " + "\n- ".join(lines)})
    assert "mkl_fft==1.3, odd==1" in project.create().stderr
    assert project.versions() == {"einops": "1.5"}


def test_a_wheel_by_its_url_is_locked_by_its_hash(world):
    lab = world.index("lab")
    url = f"{lab.url}/files/{lab.add('aa', '0.1').name}"
    project = clone(world, {"requirements.txt": url, "bad.txt": f"{url}#sha256={'0' * 64}"})
    project.refusal("-r", "bad.txt")
    said = project.refusal(url.replace(lab.url, lab.url_with("me:hunter2")))
    assert "name it by its path" in said and "hunter2" not in said
    project.create()
    for store in ("second", "third"):
        shutil.rmtree(project.prefix)
        result = project.envctl("create", "--locked", status=None, ENVCTL_CACHE=world.root / store)
        assert result.returncode == (0 if store == "second" else 1), result.stderr
        lab.add("aa", "0.1", code="SWAPPED = 1")
