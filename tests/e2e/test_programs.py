"""The user's own program is the test: `--for` and `--try`."""

import json
import os
import sys
import time

import pytest
from index_server import World
from sources import git, make_sdist, project_files, within, write_tree


@pytest.fixture
def world(tmp_path):
    with World(tmp_path, mirrored=True) as world:
        for number in range(1, 9):
            code = "old = 1\ndef call(flag=0): pass" if number < 6 else "def call(): pass"
            world.main.add("leaf", f"{number}.0", f"{2015 + number}-01-01", code)
        world.main.add("einops", "1.0")
        world.main.add(
            "scikit-image", "1.0", files={"skimage/__init__.py": "", "skimage/io.py": ""}
        )
        for name in ("wandb", "utils", "helpers"):
            world.main.add(name, "1.0")
        yield world


def project_with(world, files, day=None):
    project = world.project()
    write_tree(project.folder, files)
    if day:
        git(project.folder, "init", "-q")
        git(project.folder, "add", ".")
        git(project.folder, "commit", "-qm", "paper", f"--date={day}T12:00:00")
    return project


def test_imports_are_the_list_but_not_guarded_ones_or_the_projects_own(world):
    files = {
        "bin/train.py": "import os, sys\nsys.path.append(os.path.dirname(__file__) + '/../lib')\n"
        "import utils\nfrom space.deep import thing\nopen('ran', 'w')",
        "lib/utils.py": "from typing import TYPE_CHECKING\nimport einops\n"
        "try:\n    import wandb\nexcept ImportError:\n    pass\n"
        "if TYPE_CHECKING:\n    import wandb\nif __name__ == '__main__':\n    import wandb",
        "space/deep/thing.py": "def later():\n    from skimage import io",
        "einops/data.csv": "",
        "other/space.py": "import wandb",
    }
    project = project_with(world, files)
    report = project.json("create", "--base", sys.executable, "--for", "bin/train.py")
    assert project.versions() == {"einops": "1.0", "scikit_image": "1.0"}
    assert report["attempts"][1]["repairs"] == ["scikit-image", "einops"] and report["ready"]
    assert not world.main.asked_names() & {"utils", "space", "wandb"}
    assert not (project.folder / "ran").exists()
    project.envctl("run", "python", "bin/train.py")
    assert "lib/utils.py:2" in project.envctl("why", "einops").stdout


@pytest.mark.parametrize(
    "line, is_taken",
    [
        ("    pip install -U tqdm \\\n 'Leaf>=1' wandb  # once", True),
        ("Never pip install leaf", False),
        ("pip install -i https://lab.invalid leaf", False),
        ("pip install wandb  # not leaf", False),
    ],
)
def test_an_unknown_module_is_taken_only_on_the_readmes_word(world, line, is_taken):
    project = project_with(world, {"train.py": "import leaf", "README.md": f"# Set-up\n{line}\n"})
    status = 0 if is_taken else 1
    project.envctl("create", "--base", sys.executable, "--for", "train.py", status=status)
    assert world.main.asked_names() & {"leaf", "wandb"} == ({"leaf"} if is_taken else set())


def test_the_one_list_of_a_requirements_directory_is_followed(world):
    lists = {"gpu.txt": "leaf==2.0", "tpu.txt": "leaf==3.0", "dev.txt": "wandb"}
    project = project_with(world, {f"requirements/{name}": text for name, text in lists.items()})
    project.envctl("create", "--base", sys.executable)
    assert project.versions() == {"leaf": "2.0"}
    (project.folder / "requirements/gpu.txt").write_text("leaf==4.0")
    project.envctl("create")
    assert project.versions() == {"leaf": "4.0"}


@pytest.mark.parametrize(
    "code",
    [
        "from leaf import old",
        "import leaf as lf\ndef later():\n    return lf.old.real",
        "from common import *\nleaf.old",
    ],
)
def test_a_removed_name_gets_the_newest_release_that_has_it(world, code):
    project = project_with(world, {"train.py": code, "common.py": "import leaf"}, "2017-06-01")
    assert "Held back leaf 5.0" in project.create("leaf", "--for", "train.py").stderr


def test_a_repair_does_not_repeat_the_notes_of_its_first_round(world):
    world.main.add("jax", "1.0")
    project = project_with(world, {"train.py": "import jax, leaf\nleaf.old"}, "2017-06-01")
    target = ("--gpu", "A100", "--driver", "580.95.05")
    said = project.create("jax", "leaf", "--for", "train.py", *target).stderr
    assert "Held back leaf" in said and said.count("Plain jax") == 1


def test_a_refusal_names_the_known_cure_that_cannot_be_had(world):
    world.main.add("transformers", "4.49", "2025-01-01", "AdamW = 1")
    world.main.add("transformers", "4.50", "2025-03-01")
    for version, day in (("1.0", "2025-04-01"), ("2.0", "2025-06-01")):
        world.main.add(
            "tuner", version, day, "from transformers import AdamW", requires=["transformers>=4.50"]
        )
    world.main.add("paper", "1.0", "2025-07-01", requires=["tuner>=2"])
    project = project_with(world, {"train.py": "import tuner"})
    said = project.envctl(
        "create", "--base", sys.executable, "paper", "--for", "train.py", status=1
    ).stderr
    assert "`transformers<4.50`, which has it, does not fit" in said


@pytest.mark.parametrize(
    "name",
    [
        "f'nets.{each}'",
        "'nets.%s' % each",
        "'nets.a'",
        "'.{}'.format(each), 'nets'",
        "'.' + each, package=__name__",
    ],
)
def test_the_modules_that_a_registry_loads_by_name_are_read(world, name):
    files = {
        "train.py": "import nets",
        "nets/__init__.py": f"import importlib\neach = 'a'\nimportlib.import_module({name})",
        "nets/a.py": "import einops",
        "unused.py": "import wandb",
    }
    project = project_with(world, files)
    project.create("--for", "train.py")
    assert project.versions() == {"einops": "1.0"}
    project.envctl("run", "python", "train.py")


def test_companions_step_back_to_a_release_that_both_have(world):
    check = "import jaxlib\nassert jaxlib.number == {}\n"
    for number in range(1, 5):
        day = f"{2019 + number}-01-01"
        code = check.format(number) + ("old = 1" if number < 4 else "")
        world.main.add("jax", f"0.{number}", day, code, requires=["jaxlib"])
        if number != 3:
            world.main.add("jaxlib", f"0.{number}", day, f"number = {number}")
    project = project_with(world, {"train.py": "from jax import old"}, "2022-06-01")
    report = project.json("create", "--base", sys.executable, "--for", "train.py", "jax")
    assert project.versions() == {"jax": "0.2", "jaxlib": "0.2"} and len(report["attempts"]) == 2


def test_an_error_that_a_package_only_logs_is_what_gets_repaired(world):
    code = "import logging\ntry:\n    import einops\n    load = 1\n"
    world.main.add("quiet", "1.0", code=code + "except Exception as e:\n    logging.exception(e)")
    project = project_with(world, {"train.py": "from quiet import load"})
    project.create("--for", "train.py", "quiet")
    assert project.versions() == {"quiet": "1.0", "einops": "1.0"}


def test_a_program_below_the_top_finds_the_projects_modules(world):
    project = project_with(world, {"bin/train.py": "import paper", "src/paper/__init__.py": ""})
    assert "Ready" in project.create("--for", "bin/train.py").stderr
    project.envctl("run", "python", "bin/train.py")


def test_a_use_that_fails_only_after_another_gets_no_repair_of_its_own(world):
    code = "import half.part\nhalf.part.version = half.part.V\nfrom leaf import old"
    files = {"half/__init__.py": code, "half/part.py": "V = 1"}
    world.main.add("half", "1.0", "2020-01-01", files=files, requires=["leaf"])
    for version in ("1.0", "2.0"):
        world.main.add("user", version, f"202{version[0]}-01-01", "import half", requires=["half"])
    project = project_with(world, {"train.py": "import half\nimport user"}, "2021-06-01")
    project.create("half", "user", "--for", "train.py")
    assert project.versions()["user"] == "2.0" and "user<" not in project.text("envctl.lock")


def test_a_second_program_finds_its_modules_too(world):
    files = {"a/run.py": "import top", "top.py": "", "b/run.py": "import low", "src/low.py": ""}
    project = project_with(world, files)
    project.create("--for", "a/run.py")
    assert "Ready" in project.envctl("add", "--for", "b/run.py").stderr
    for program in ("a/run.py", "b/run.py"):
        project.envctl("run", "python", program)


@pytest.mark.parametrize(
    "code",
    [
        "if __name__ != '__main__':\n    import wandb\nelse:\n    import einops",
        "def run(args):\n    if args.model_version == 1:\n        import einops",
    ],
)
def test_what_only_looks_like_a_guard_is_read(world, code):
    project = project_with(world, {"train.py": code})
    project.create("--for", "train.py")
    assert project.versions() == {"einops": "1.0"}


def test_a_relative_import_of_what_the_project_lacks_is_not_ready(world):
    files = {"train.py": "import own.a", "own/__init__.py": "", "own/a.py": "from .gone import x"}
    said = project_with(world, files).create("--for", "train.py").stderr
    assert "`own.gone`" in said and "Ready" not in said


def test_a_projects_changed_copy_of_a_package_is_taken(world):
    copy = within("third/leaf-4", {**project_files("leaf"), "leaf/__init__.py": "theirs = 1"})
    project = project_with(world, {"train.py": "from leaf import theirs", **copy})
    project.create("leaf", "--for", "train.py")
    project.envctl("run", "python", "train.py")


def test_a_copy_deep_in_another_part_of_the_project_is_not_taken(world):
    files = within("other/bench/third_party/einops", project_files("einops", "0.1"))
    project = project_with(world, {**files, "mine/train.py": "import einops"})
    project.create("--for", "mine/train.py")
    assert project.versions() == {"einops": "1.0"}


def test_a_name_from_years_before_the_code_is_found(world):
    project = project_with(world, {"train.py": "from leaf import old"}, "2022-06-01")
    assert "Held back leaf 5.0" in project.create("leaf", "--for", "train.py").stderr


def test_a_name_that_came_and_went_is_found_in_the_readmes_release(world):
    for number in range(1, 9):
        world.main.add("brief", f"{number}.0", f"{2015 + number}-01-01", "x = 1" * (number == 2))
    files = {"train.py": "from brief import x", "README.md": "Use `pip install brief==2.0`."}
    project = project_with(world, files, "2023-06-01")
    assert "Held back brief 2.0" in project.create("brief", "--for", "train.py").stderr


def test_an_extra_that_a_loosened_package_has_lost_is_only_a_warning(world):
    project = project_with(world, {"requirements.txt": "leaf[gone]==0.1"})
    assert "has no extra `gone`" in project.create("--loosen").stderr


def test_a_download_has_only_the_times_of_its_files(world):
    project = project_with(world, {"train.py": "from leaf import old"})
    os.utime(project.folder / "train.py", (time.mktime((2020, 6, 1, 0, 0, 0, 0, 0, 0)),) * 2)
    report = json.loads(project.create("leaf", "--for", "train.py", "--json").stdout)
    assert [each["repairs"] for each in report["attempts"][1:3]] == [["leaf<=7.0"], ["leaf<=5.0"]]


@pytest.mark.parametrize(
    "code",
    [
        "import leaf\ndef f(leaf):\n    return leaf.old",
        "import leaf\nleaf.old = 2\nleaf.old",
        "import leaf\nif hasattr(leaf, 'old'):\n    leaf.old",
        "from __future__ import annotations\nimport leaf\ndef f(x: leaf.old) -> leaf.old: ...",
    ],
)
def test_what_only_looks_like_a_use_asks_for_nothing(world, code):
    project = project_with(world, {"train.py": code})
    assert "Ready" in project.create("leaf", "--for", "train.py").stderr
    assert project.versions() == {"leaf": "8.0"}


def test_dead_code_is_reported_and_a_certain_use_is_refused(world):
    project = project_with(world, {"train.py": "import leaf\ndef dead():\n    leaf.never"})
    said = project.create("leaf", "--for", "train.py").stderr
    assert "train.py:3: `leaf.never` fails" in said and "not working in full: the program" in said
    assert project.versions() == {"leaf": "8.0"}
    write_tree(project.folder, {"train.py": "import helpers"})
    assert "`envctl add helpers`" in project.envctl("create", status=1).stderr


def test_the_program_is_remembered_and_tried_again_only_when_it_changes(world):
    project = project_with(world, {"train.py": "import part", "part.py": ""})
    project.create("leaf")
    project.envctl("add", "--for", "train.py")
    assert "Trying" not in project.envctl("create").stderr
    write_tree(project.folder, {"part.py": "import einops"})
    project.envctl("create", "--locked", status=1)
    assert "Added einops" in project.envctl("create").stderr


def test_nothing_steps_back_for_a_package_that_the_program_does_not_use(world):
    world.main.add("unused", "1.0", "2017-01-01", "from leaf import old", requires=["leaf"])
    project = project_with(world, {"train.py": "import leaf"})
    assert "in full: unused" in project.create("leaf", "unused", "--for", "train.py").stderr
    assert project.versions()["leaf"] == "8.0"


def test_a_version_that_the_program_asserts_is_taken(world):
    world.main.add("timm", "0.3.2", code="__version__ = VERSION")
    world.main.add("timm", "1.0", code="__version__ = VERSION")
    project = project_with(world, {"train.py": "import timm\nassert timm.__version__ == '0.3.2'"})
    project.create("--for", "train.py")
    assert project.versions() == {"timm": "0.3.2"}


def test_the_users_command_feeds_the_repair_and_changes_nothing(world):
    code = "import leaf\nopen('data', 'a').write('!')\nopen('out', 'w')\nleaf.call(flag=1)"
    project = project_with(world, {"train.py": code, "data": "mine"}, "2020-06-01")
    project.create("leaf", "--try", "python train.py")
    assert project.versions() == {"leaf": "5.0"}
    assert project.text("data") == "mine" and not (project.folder / "out").exists()
    assert "python train.py" not in project.text("envctl.toml")
    said = project.envctl("create", "--try", "echo no data; exit 3", status=1).stderr
    assert "status 3: no data" in said and "Looking for" not in said


def test_a_commands_secret_reaches_no_file_and_no_message_of_ours(world):
    code = (
        "import sys, einops, leaf\n"
        "if not hasattr(leaf, 'old'): raise TypeError(f'leaf refuses {sys.argv[1]}')"
    )
    project = project_with(world, {"train.py": code}, "2020-06-01")
    said = project.create("leaf", "--try", "python train.py hunter22").stderr
    assert project.versions() == {"leaf": "5.0", "einops": "1.0"}
    assert "train.py hunter22" not in said
    files = [*project.folder.glob("envctl.*"), *(project.generation() / "envctl").rglob("*")]
    assert not [each for each in files if each.is_file() and b"hunter22" in each.read_bytes()]


def test_a_commands_repair_lasts_until_its_package_is_updated_by_name(world):
    project = project_with(world, {"train.py": "import leaf\nleaf.call(flag=1)"}, "2020-06-01")
    project.create("leaf", "einops", "--try", "python train.py")
    project.envctl("remove", "einops")
    assert "warning" not in project.envctl("update").stderr
    assert project.versions() == {"leaf": "5.0"}
    assert "needed `leaf<=5.0`, which no longer holds" in project.envctl("update", "leaf").stderr


def test_named_environments_get_the_repairs_though_nothing_tries_them(world):
    files = {"train.py": "import leaf\nleaf.call(flag=1)", "requirements.txt": "leaf"}
    project = project_with(world, files, "2020-06-01")
    project.create("--for", "train.py", "--try", "python train.py")
    project.envctl("lock", "--env", "cluster", "wandb")
    with (project.folder / "train.py").open("a") as program:
        program.write("\nimport einops")
    project.envctl("create")
    for change in (["lock", "--check"], ["update"]):
        project.envctl(*change)
        project.envctl("create", "--env", "cluster", "--locked")
        project.envctl("run", "--env", "cluster", "python", "train.py")


def test_a_new_request_does_not_turn_a_held_package_into_a_source_build(world):
    world.main.add("stem", "2.0", "2020-01-01", "old = 1", requires=["leaf<4"])
    world.main.add("stem", "3.0", "2023-01-01", requires=["leaf"])
    world.main.publish("stem", make_sdist(world.main.folder, "stem", "1.0", {"setup.py": "1 / 0"}))
    project = project_with(world, {"train.py": "import stem\nstem.old"}, "2020-06-01")
    project.create("stem", "--try", "python train.py")
    said = project.envctl("add", "leaf>4").stderr
    assert project.versions()["stem"] == "3.0" and said.endswith("not tried: the `--try` command\n")


def test_a_commands_repair_may_need_a_further_one(world):
    code = "import leaf, sys\nleaf.old\ndef call(flag=0): pass"
    world.main.add("stem", "1.0", "2020-01-01", code, requires=["leaf"])
    world.main.add("stem", "2.0", "2023-06-01", "def call(): pass", requires=["leaf"])
    project = project_with(world, {"train.py": "import stem\nstem.call(flag=1)"}, "2020-06-01")
    project.create("stem", "--for", "train.py", "--try", "python train.py")
    assert project.versions() == {"stem": "1.0", "leaf": "5.0"}


def test_a_command_reads_linked_data_and_no_package_is_blamed_for_the_sandbox(world, tmp_path):
    write_tree(tmp_path, {"scratch/set/a": "1", "other/b": "2"})
    project = project_with(world, {"data/notes": "", "t.py": "import leaf, sys\nopen(sys.argv[1])"})
    (project.folder / "data/set").symlink_to(tmp_path / "scratch/set")
    project.create("leaf", "--try", "python t.py data/set/a")
    tried = f"python t.py {tmp_path}/other/b"
    result = project.envctl("create", "--try", tried, "--json", status=1)
    assert "sandbox" in result.stderr and "Looking for" not in result.stderr
    report = json.loads(result.stdout)
    assert not report["ready"] and "other/b" in report["attempts"][0]["problems"][0]


def test_a_module_that_the_project_lacks_is_not_ready(world):
    files = {
        "train.py": "from ops.kernels import run\nimport ops.plain, lazy.made\n",
        "ops/__init__.py": "",
        "ops/plain.py": "try:\n    import ops.fast\nexcept ImportError:\n    pass",
        "lazy/__init__.py": "import sys\nsys.modules['lazy.made'] = sys",
    }
    project = project_with(world, files)
    said = project.create("--for", "train.py").stderr
    assert "train.py:1 imports `ops.kernels`, which the project lacks" in said
    assert said.endswith("not tried: ops.kernels\n")
    (project.folder / "ops/kernels.py").write_text("run = 1")
    assert "not tried" not in project.envctl("create").stderr
    (project.folder / "train.py").rename(project.folder / "main.py")
    assert "`train.py` is gone; correct `programs`" in project.envctl("create").stderr


def test_a_later_scripts_own_list_is_taken(world):
    code = '# /// script\n# dependencies = ["leaf==3.0"]\n# ///\nimport leaf'
    project = project_with(world, {"later.py": code})
    project.create("einops")
    project.envctl("add", "--for", "later.py")
    assert project.versions() == {"einops": "1.0", "leaf": "3.0"}


def test_what_the_trial_compiled_serves_the_program_and_is_verified(world):
    project = project_with(world, {"train.py": "import skimage"})
    project.write([]).envctl("create", "--for", "train.py")
    (compiled,) = project.generation().rglob("skimage/__pycache__/*")
    assert (
        f"code object from '{compiled}"
        in project.envctl("run", "python", "-vc", "import skimage").stderr
    )
    project.envctl("verify")
    compiled.unlink()
    project.envctl("verify", status=1)


def test_a_program_that_a_package_starts_is_named(world):
    world.main.add("pytesseract", "1.0")
    assert "envctl add conda::tesseract" in world.project().create("pytesseract").stderr


def test_a_part_that_a_packages_own_examples_import_is_tried(world):
    files = {"shown/__init__.py": "", "shown/api2.py": "from leaf import old"}
    world.main.add(
        "shown", "1.0", "2020-06-01", files=files, requires=["leaf\n\nfrom shown.api2 import x"]
    )
    assert "Held back leaf" in world.project().create("shown").stderr


def test_a_placeholder_stands_for_the_package_that_it_means(world):
    world.main.add("scikit-learn", "1.0")
    world.main.add("user", "1.0", requires=["sklearn"])
    assert "scikit-learn" in world.project().plan("user", "sklearn==0.0")
    assert "sklearn" not in world.main.asked_names()


def test_a_listed_pin_that_lacks_what_the_program_uses_gives_way_only_on_request(world):
    files = {"requirements.txt": "leaf==8.0", "train.py": "from leaf import old"}
    project = project_with(world, files, "2019-06-01")
    assert "leaf.old" in project.refusal("--for", "train.py")
    assert "`leaf==8.0` does not work" in project.create("--for", "train.py", "--loosen").stderr
    project.envctl("run", "python", "train.py")


def test_a_program_runs_though_its_own_package_cannot_be_built(world):
    setup = "import unknown\nfrom setuptools import setup\nsetup(name='paper')"
    project = project_with(world, {"setup.py": setup, "train.py": "import einops"})
    assert "`paper` is left out" in project.create("--for", "train.py").stderr
    project.envctl("run", "python", "train.py")
