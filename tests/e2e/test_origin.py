"""A package comes from where the user said, beside a public index that has every name."""

import hashlib
import platform
import random
import sys

import pytest
from index_server import World
from kit import make_wheel
from sources import write_tree

PYPROJECT = '[project]\nname = "paper"\nversion = "1"\ndependencies = ["inner"]\n'


@pytest.fixture
def world(tmp_path):
    with World(tmp_path) as world:
        world.lab = world.index("lab")
        world.own = world.lab.add("inner", "1.0", code="OURS = True")
        world.public = [world.main.add("inner", each) for each in ("1.0", "9.0")]
        world.main.add("other", "1.0")
        world.main.add("user", "1.0", requires=["inner"])
        world.main.add("greedy", "1.0", requires=["inner>=2"])
        world.main.add(
            "fussy", "1.0", "2010-01-01", "import inner; inner.THEIRS", requires=["inner"]
        )
        yield world


def digest(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def pylock(url, file):
    return (
        f'lock-version = "1.0"\n[[packages]]\nname = "inner"\nversion = "1.0"\nindex = "{url}"\n'
        f'wheels = [{{ name = "{file.name}", hashes = {{ sha256 = "{digest(file)}" }} }}]'
    )


def statements(world):
    """Each way to say that `inner` is the lab's. The first file is the one to name."""
    url, file = world.lab.url, world.own
    installed = "venv/lib/python{}.{}/site-packages/inner-1.0.dist-info".format(*sys.version_info)
    tied = f'[[tool.uv.index]]\nname = "lab"\nurl = "{url}"\nexplicit = true\n'
    return {
        "extra index": {"r.txt": f"--extra-index-url {url}\ninner"},
        "find-links": {"r.txt": f"-f {file.parent}\ninner"},
        "path": {"r.txt": f"inner @ file://{file}"},
        "constraint": {"r.txt": "-c c.txt\ninner", "c.txt": f"inner @ file://{file}"},
        "environment.yml": {
            "e.yml": f"dependencies:\n- pip:\n  - --extra-index-url {url}\n  - inner"
        },
        "uv source": {
            "pyproject.toml": f'{PYPROJECT}{tied}[tool.uv.sources]\ninner = {{ index = "lab" }}'
        },
        "uv extra-index-url": {
            "pyproject.toml": f'{PYPROJECT}[tool.uv]\nextra-index-url = ["{url}"]'
        },
        "uv.toml": {"pyproject.toml": PYPROJECT, "uv.toml": f'[[index]]\nurl = "{url}"'},
        "url": {"r.txt": f"inner @ {url}/files/{file.name}"},
        "poetry": {
            "pyproject.toml": '[tool.poetry.dependencies]\ninner = { source = "lab" }\n'
            f'[[tool.poetry.source]]\nname = "lab"\nurl = "{url}"\npriority = "explicit"'
        },
        "main index": {"r.txt": f"--index-url {url}\ninner"},
        "hash": {"r.txt": f"inner==1.0 --hash=sha256:{digest(file)}\n--extra-index-url {url}"},
        "uv.toml beside a list": {"r.txt": "inner", "uv.toml": f'extra-index-url = ["{url}"]'},
        "uv source for a file's line": {
            "pyproject.toml": '[project]\nname = "paper"\ndynamic = ["dependencies"]\n'
            '[tool.setuptools.dynamic]\ndependencies = { file = "r.txt" }\n'
            f'{tied}[tool.uv.sources]\ninner = {{ index = "lab" }}',
            "r.txt": "inner",
        },
        "uv.lock": {
            "uv.lock": 'version = 1\n[[package]]\nname = "inner"\nversion = "1.0"\n'
            f'source = {{ registry = "{url}" }}',
            "pyproject.toml": PYPROJECT,
        },
        "poetry.lock": {
            "pyproject.toml": PYPROJECT,
            "poetry.lock": '[[package]]\nname = "inner"\nversion = "1.0"\n'
            f'source = {{ type = "legacy", url = "{url}" }}',
        },
        "environment": {
            "venv/pyvenv.cfg": f"home = /gone\nversion = {platform.python_version()}",
            f"{installed}/METADATA": "Name: inner\nVersion: 1.0",
            f"{installed}/direct_url.json": f'{{"url": "{url}/files/{file.name}"}}',
        },
        "pylock beside a project": {"pyproject.toml": PYPROJECT, "pylock.toml": pylock(url, file)},
        "pylock": {
            "pylock.toml": f'lock-version = "1.0"\n[[packages]]\n'
            f'name = "inner"\nversion = "1.0"\nindex = "{url}"'
        },
    }


@pytest.mark.parametrize(
    ("seed", "over_base"),
    [(0, True), *(pytest.param(n, n % 2, marks=pytest.mark.full) for n in range(1, 6))],
)
def test_no_sequence_of_commands_locks_the_public_file(world, seed, over_base):
    choose = random.Random(seed)
    elsewhere = world.index("elsewhere")
    elsewhere.add("other", "2.0")
    for number, (kind, files) in enumerate(statements(world).items()):
        project, name = world.project(f"project-{number}"), next(iter(files))
        project.write([]) if over_base else project.with_own_python()
        write_tree(
            project.folder, {**files, "dev.txt": f"--extra-index-url {elsewhere.url}\nother"}
        )
        commands = [
            ["create", "--from", "venv"] if kind == "environment" else ["lock", "-r", name],
            ["lock", "user"],
            ["lock", "--env", "dev", "-r", "dev.txt"],
            ["lock", "--env", "docs", "other"],
            ["lock", "other"],
            ["lock", "greedy"],
            ["add", "user", "--no-bytecode"],
            ["add", "fussy", "--no-bytecode"],
            ["update", "--no-bytecode"],
            ["update", "inner", "--no-bytecode"],
            ["remove", "user", "--no-bytecode"],
            ["rollback"],
        ]
        if choose.random() < 0.5:
            project.envctl(*commands[2])
        project.envctl(*commands[0])
        assert digest(world.own) in project.text("envctl.lock"), kind
        for command in choose.choices(commands, k=5 if seed else 3):
            world.lab.status = choose.choice([None, None, None, 401, 403, 503])
            project.envctl(*command, status=None)
            for lock in project.folder.rglob("envctl*.lock"):
                assert not any(digest(each) in lock.read_text() for each in world.public), (
                    kind,
                    command,
                    world.lab.status,
                )
        world.lab.status = None


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"r.txt": "--no-index\ninner"}, "`--no-index`"),
        ({"r.txt": "inner --no-deps"}, "`--no-deps`"),
        ({"r.txt": "inner --config-settings=a=b"}, "`--config-settings`"),
        ({"r.txt": "inner @ file:///gone/work/inner"}, "does not exist"),
        ({"e.yml": "dependencies:\n- lab::numpy"}, "the channel `lab`"),
        ({"pyproject.toml": PYPROJECT + "[tool.uv]\nno-binary = true"}, "`--no-binary`"),
        ({"r.txt": "inner @ file:///gone/inner-1.0-py3-none-any.whl"}, "does not exist"),
        ({"r.txt": "-c c.txt\nuser", "c.txt": "inner @ file:///gone"}, "gives the source of inner"),
        ({"r.txt": "-c c.txt\nuser", "c.txt": f"inner==1.0 --hash=sha256:{'0' * 64}"}, "SHA-256"),
        ({"r.txt": "# $ conda create --name <env> --file <this file>\ninner=1.0"}, "conda-forge"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(world, files, words):
    project = world.project()
    write_tree(project.folder, files)
    assert words in project.refusal("-r", next(iter(files)))


def test_other_bytes_under_a_locked_name_are_taken_only_by_update(world):
    project = world.project()
    project.create("other")
    world.main.add("other", "1.0", code="SWAPPED = True")
    assert "other bytes" in project.envctl("add", "user", status=1).stderr
    project.envctl("update", "other")
    project.python("from other import SWAPPED")


def test_a_tied_package_is_not_the_bases(world):
    world.lab.add("iniconfig", "0.5")
    tie = f'[indexes]\nlab = {{ url = "{world.lab.url}", packages = ["iniconfig"] }}'
    assert world.project().write(["iniconfig"], tie).planned("create") == {"iniconfig": "0.5"}


def test_a_module_that_the_manifest_does_not_know_is_only_suggested(world):
    world.main.add("helpers", "1.0", "2010-01-01")
    wheel = make_wheel(world.root, "mine", "1.0", {"mine.py": "import helpers"})
    assert "`envctl add helpers`" in world.project().refusal(wheel)
    assert "helpers" not in world.main.asked_names()


def test_a_yanked_release_is_named(world):
    world.main.publish("other", world.main.add("other", "2.0"), yanked="it is wrong")
    assert "it is wrong" in world.project().create("other==2.0").stderr


@pytest.mark.parametrize("kind", ["extra", "find-links"])
def test_a_private_index_with_no_fitting_release_lets_no_namesake_in(world, kind):
    url = world.lab.url if kind == "extra" else world.lab.folder
    project = world.project().write(
        ["inner"], f'indexes.lab = {{ url = "{url}", kind = "{kind}" }}'
    )
    assert "no release of it that fits" in project.refusal("greedy")


@pytest.mark.parametrize("status", [401, 503])
def test_a_private_index_that_is_laid_out_like_pytorchs_is_not_left_out(world, status):
    lab = world.index("whl/cu121")
    lab.status = status
    project = world.project()
    write_tree(project.folder, {"r.txt": f"--index-url {lab.url}\ninner"})
    assert "an index" in project.refusal("-r", "r.txt")


def test_a_stated_hash_outlives_its_list_and_its_lock(world):
    project = world.project()
    write_tree(project.folder, {"r.txt": f"inner==1.0 --hash=sha256:{digest(world.public[0])}"})
    project.create("-r", "r.txt")
    world.main.add("inner", "1.0", code="SWAPPED = True")
    (project.folder / "envctl.lock").unlink()
    assert "not among those listed" in project.envctl("create", status=1).stderr
    assert project.planned("add", "inner==9.0") == {"inner": "9.0"}


def test_a_hashed_version_of_a_pylock_gives_way_only_on_request(world):
    project = world.project()
    text = pylock(world.main.url, world.public[0])
    write_tree(project.folder, {"pylock.toml": text})
    assert "`--loosen`" in project.refusal("-r", "pylock.toml", "greedy")
    assert project.plan("-r", "pylock.toml", "greedy", "--loosen")["inner"] == "9.0"


def test_a_pin_of_an_environment_yml_gives_way_only_on_request(world):
    world.main.add("einops", "0.8.0")
    project = world.project()
    write_tree(project.folder, {"e.yml": "dependencies:\n- einops=0.0.1"})
    assert "`--loosen`" in project.refusal("-r", "e.yml")
    assert "einops" in project.plan("-r", "e.yml", "--loosen")


def test_a_token_that_is_written_in_an_indexs_path_is_in_no_lock(world):
    lab = world.index("k7Qw9zX2mP4vR8tY/simple")
    lab.add("inner", "1.0")
    project = world.project().write(["inner"], f'[indexes]\nlab = "{lab.url}"')
    project.envctl("create")
    assert (
        "k7Qw9z"
        not in project.text("envctl.lock") + project.envctl("export", "requirements").stdout
    )


def test_a_named_environment_keeps_the_ties_of_an_index_that_also_has_torch(world):
    lab = world.index("whl/cu121")
    own = lab.add("inner", "1.0")
    tie = f'[indexes]\nlab = {{ url = "{lab.url}", packages = ["torch", "inner"] }}\n'
    project = world.project().write(["inner"], tie + "[environments.dev]\nindexes = {}")
    project.envctl("lock", "--env", "dev")
    assert digest(own) in project.text("envctl.dev.lock")
