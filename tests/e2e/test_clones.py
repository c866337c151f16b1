"""A repository's own files are enough, as people publish them."""

import shutil

import pytest
from index_server import World
from kit import ENVCTL
from sources import project_files, write_tree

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
