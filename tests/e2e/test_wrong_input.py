"""What cannot be right is refused or mended, and never passes in silence."""

import os
import random
import re
import shutil
import sys

import pytest
from kit import ENVCTL, Project, make_wheel
from sources import add_recipe, project_files, within, write_tree

PYTHON = "cp{}{}".format(*sys.version_info)


def without_record(lock, name):
    records = lock.split("[[package]]\n")
    return "[[package]]\n".join(each for each in records if not each.startswith(f'name = "{name}"'))


def twice(lock, name):
    record = next(
        each for each in lock.split("[[package]]\n") if each.startswith(f'name = "{name}"')
    )
    return f"{lock}\n[[package]]\n{record}"


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda lock: without_record(lock, "dep"), "top 1.0 needs `dep>=2`, and the lock has none"),
        (lambda lock: without_record(lock, "top"), "the project needs `top`"),
        (lambda lock: without_record(lock, "python"), "it has no Python"),
        (lambda lock: lock.replace('"2.0"', '"1.0"'), "needs `dep>=2`, and the lock has dep 1.0"),
        (lambda lock: twice(lock, "dep"), "it has both dep 2.0 and dep 2.0"),
    ],
)
def test_a_lock_that_a_merge_broke_is_refused_when_locked_and_else_mended(site, damage, reason):
    make_wheel(site.index, "top", "1.0", requires=["dep>=2"])
    make_wheel(site.index, "dep", "2.0")
    project = site.create("top")
    lock = project.folder / "envctl.lock"
    lock.write_text(damage(lock.read_text()))
    shutil.rmtree(project.prefix)
    assert reason in project.envctl("create", "--locked", status=1).stderr
    assert reason in project.envctl("mirror", "saved", status=1).stderr
    assert reason in project.envctl("create").stderr
    assert project.python("import top, dep; print(dep.VERSION)") == "2.0"


def test_offline_only_what_is_new_must_be_at_hand(site):
    make_wheel(site.index, "aa", "1.0")
    project = site.create("aa")
    project.envctl("add", "--offline", make_wheel(project.folder, "bb", "1.0", requires=["aa"]))
    said = project.envctl("add", "--offline", "absent", status=1).stderr
    assert "`absent` cannot be resolved offline" in said and "`aa`" not in said


SETUPTOOLS = (
    '[project]\nname = "mine"\nversion = "1"\n'
    '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
)
LAYOUTS = {
    "src/mine/__init__.py": {"pyproject.toml": SETUPTOOLS},
    "mine/__init__.py": {"pyproject.toml": SETUPTOOLS, "tests/x.py": ""},
    "libs/mine/mine/__init__.py": within("libs/mine", project_files("mine")),
}


@pytest.mark.parametrize("module", LAYOUTS)
def test_an_editable_package_follows_a_copy_and_a_move(site, module):
    original = site.project("original")
    write_tree(original.folder, {**LAYOUTS[module], module: "PLACE = 'original'\n"})
    original.envctl(*site.create_arguments("-e", "libs/mine" if "libs" in module else "."))

    def place(project):
        return project.execute(
            project.prefix / "bin/python", "-Ic", "import mine; print(mine.PLACE)"
        )

    copy = Project(shutil.copytree(original.folder, site.root / "copy"), **original.variables)
    write_tree(copy.folder, {module: "PLACE = 'the copy'\n"})
    assert place(copy).stdout == "the copy\n"
    assert "Ready" in copy.envctl("create").stderr
    assert place(copy).stdout == "the copy\n" and "Nothing to do" in copy.envctl("create").stderr

    moved = Project(shutil.move(original.folder, site.root / "moved"), **original.variables)
    assert place(moved).stdout == "original\n"


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_an_editable_install_does_not_read_the_projects_data(site):
    project = site.project()
    write_tree(project.folder, {**project_files("mine"), "checkpoints/last.pt": "weights"})
    trace = ["strace", "-f", "-o", site.root / "trace", "-e", "trace=openat"]
    project.execute(*trace, ENVCTL, *site.create_arguments("-e", "."))
    opened = (site.root / "trace").read_text()
    assert "pyproject.toml" in opened and "last.pt" not in opened


@pytest.mark.parametrize(
    "tag",
    [
        "py3-none-macosx_11_0_arm64",
        "py3-none-manylinux_2_28_aarch64",
        "py3-none-win_amd64",
        f"{PYTHON}-{PYTHON}-musllinux_1_2_x86_64",
        f"{PYTHON}-{PYTHON}t-linux_x86_64",
        "pp310-pypy310_pp73-manylinux2014_x86_64",
        "py2-none-any",
        "cp36.cp37-none-any",
        "py399-none-any",
    ],
)
def test_a_wheel_for_another_platform_is_refused(site, tag):
    project = site.project()
    wheel = make_wheel(site.root / "wheels", "alien", "1.0", tag=tag)
    said = project.envctl(*site.create_arguments("--offline", wheel), status=1).stderr
    assert "not for CPython 3 on x86-64 Linux" in said or "alien 1.0 needs python" in said


def test_a_manifests_wheel_is_checked_too_and_wide_tags_pass(site):
    site.add_wheel("alien", "1.0", tag="py3-none-manylinux_2_28_aarch64")
    assert (
        "aarch64`, not for"
        in site.project().envctl(*site.create_arguments("alien"), status=1).stderr
    )
    tags = ["py2.py3-none-any", "py36-none-any", "cp36-abi3-manylinux1_x86_64.macosx_10_9_x86_64"]
    tags.append(f"cp36.{PYTHON}-none-any")
    site.create(
        *(make_wheel(site.root / "wheels", f"w{n}", "1", tag=tag) for n, tag in enumerate(tags))
    )


@pytest.fixture
def solve(site):
    def run(*words, **options):
        words = ["create", "--dry-run", "--offline", "--profile", "cuda", *words]
        return site.project().envctl(*words, ENVCTL_MIRROR="", **options).stderr

    return run


@pytest.mark.parametrize(
    "gpus",
    ["A100 H100", "sm_80 sm_90", "8.0;9.0+PTX", "A100/H100", "NVIDIA A100-PG509-200, H100 NVL"],
)
def test_every_gpu_of_a_list_counts(solve, gpus):
    assert "for sm_80, sm_90;" in solve("--gpu", gpus)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--gpu", "RTX 3090 RTX 4090"], "more than one GPU"),
        (["--gpu", "RTX 4090 3090"], "more than one GPU"),
        (["--gpu", "A100 MI300X"], "more than one GPU"),
        (["--gpu", "NVIDIA A100 sm_90"], "more than one GPU"),
        (["--gpu", "sm_99"], "compute capability `sm_99`"),
        (["--gpu", "12.2"], "cuda==12.2.*"),
        (["--gpu", "12.1"], "cuda==12.1.*"),
        (["--gpu", "GH200", "--arch", "x86-64"], "Arm CPU"),
        (["--arch", "ppc64le"], "x86-64 or aarch64"),
        (["--gpu", "A100", "--driver", "12020"], "looks like CUDA 12.2"),
        (["--gpu", "A100", "--driver", "12.2"], "came with driver 535.54.03"),
        (["--gpu", "A100", "--driver", "53510405"], "not the version of an NVIDIA driver"),
        (["--gpu", "A100", "--glibc", "228"], "not a version of glibc"),
    ],
)
def test_a_target_that_cannot_be_is_refused(solve, words, reason):
    assert reason in solve(*words, status=2)


@pytest.mark.parametrize("text", ['gpus = ["sm_99"]', 'arch = "arm"', 'driver = "12.2"'])
def test_files_are_held_to_the_same(site, solve, text):
    write_tree(site.project().folder, {"nodes.toml": text})
    assert "nodes.toml:" in solve("--target", "nodes.toml", status=1)
    write_tree(site.project().folder, {"envctl.toml": f"[target]\n{text}\n"})
    assert "envctl.toml:" in solve(status=1)


def test_a_probed_gpu_that_is_new_to_us_is_taken(site, solve):
    write_tree(
        site.project().folder, {"nodes.toml": 'gpus = ["sm_107"]\ngpu-models = ["NVIDIA X9"]'}
    )
    assert "for sm_107" in solve("--target", "nodes.toml")


def test_an_extra_is_understood_or_refused(site):
    needs = ['leaf; extra == "audio"', 'absent; sys_platform == "win32" and extra == "windows"']
    make_wheel(site.index, "found", "1.0", requires=needs)
    make_wheel(site.index, "leaf", "1.0")
    site.add_wheel("listed", "1.0", requires=needs)
    add_recipe(site, "made", project_files("made"))
    project = site.create()
    for name in ("found", "listed"):
        assert "did you mean `audio`" in project.envctl("add", f"{name}[audoi]", status=1).stderr
        project.envctl("add", f"{name}[Audio,windows]")
    project.python("import leaf")
    assert "no extra `all`" in project.envctl("add", "made[all]").stderr


def test_an_extra_of_a_bases_package_brings_its_dependencies(site):
    project = site.project()
    project.execute(sys.executable, "-m", "venv", "--without-pip", "base")
    (packages,) = project.folder.glob("base/lib/*/site-packages")
    shutil.unpack_archive(
        make_wheel(site.root, "had", "1", requires=['leaf; extra == "x"']), packages, "zip"
    )
    site.add_wheel("leaf", "1.0")
    project.envctl("create", "--base", "base/bin/python", "--manifest", site.manifest, "had[x]")
    project.python("import had, leaf")


@pytest.mark.real
def test_using_an_environment_without_bytecode_is_not_damage(real_project):
    project = real_project("used")
    project.envctl("create", "--no-bytecode", "python==3.12.*")
    for options in ("-c", "-Oc"):
        project.envctl("run", "python", options, "import json, ssl, asyncio, pip")
    project.envctl("verify", "--skip-store")
    project.envctl("pack", "pack")


NAMES = ["python", "cuda", "gpu", "driver", "glibc", "torch", "gcc", "nvcc", "request", "a", "b"]
NAMES += ["cuda-compiler", "conda::python", "conda::private-glibc", "cpu-only"]
VERSIONS = ["0", "3.11.99", "14.0", "12.1", "1!2", "99999999999", "2.1.2"]


def odd_manifest(choose):
    """Well-formed records, rules and profiles that say strange things of the stack's own names."""

    def names(form):
        return [
            form.format(choose.choice(NAMES), choose.choice(VERSIONS))
            for _ in range(choose.randrange(3))
        ]

    text = ""
    for _ in range(choose.randint(1, 3)):
        name = choose.choice(NAMES).removeprefix("conda::")
        text += f'[[package]]\nname = "{name}"\n'
        text += f'version = "{choose.choice(VERSIONS)}"\nsource = "group"\n'
        for key, form in (("depends", "{}"), ("provides", "{} {}"), ("replaces", "{}")):
            text += f"{key} = {names(form)}\n" if choose.random() < 0.5 else ""
        if choose.random() < 0.4:
            text += f"[package.recipe]\njob-memory-gb = {1 << 34}\ninputs = {names('{}')}\n"
            text += f"cost = {{ files = {choose.randrange(2)}, minutes = {1 << 62} }}\n"
    text += f"[[rule]]\nmatch = {names('{}')}\nprovides = {names('{} {}')}\ndrop = {names('{}')}\n"
    return (
        text + f'[[profile]]\nname = "odd"\ndepends = {names("{}")}\nprovides = {names("{} {}")}\n'
    )


def test_no_manifest_crashes_the_program(site):
    choose = random.Random(11)
    manifests = [
        '[[package]]\nname = "cuda"\nversion = "14.0"\nsource = "group"\n[[profile]]\nname = "odd"'
    ]
    solved = 0
    for text in manifests + [
        odd_manifest(choose) for _ in range(int(os.environ.get("MANIFESTS", 60)))
    ]:
        (site.manifest / "odd.toml").write_text(text)
        name, version = re.search('name = "(.*)"\nversion = "(.*)"', text).groups()
        words = [
            "--manifest",
            site.manifest,
            "--profile",
            "odd",
            "--gpu",
            "sm_90",
            f"{name}=={version}",
        ]
        result = site.project().envctl(
            "create", "--dry-run", "--offline", *words, status=None, ENVCTL_MIRROR=""
        )
        assert result.returncode in (0, 1), text
        solved += result.returncode == 0
    assert solved > 10


@pytest.mark.parametrize("wanted", ["top", "ex[x]"])
def test_a_lock_that_lost_what_an_extra_brings_is_refused(site, wanted):
    make_wheel(site.index, "top", "1.0", requires=["ex[x]"])
    make_wheel(site.index, "ex", "1.0", requires=["dep; extra == 'x'"])
    make_wheel(site.index, "dep", "1.0")
    project = site.create(wanted)
    lock = project.folder / "envctl.lock"
    lock.write_text(re.sub(r'"dep;[^"]*",?', "", without_record(lock.read_text(), "dep")))
    assert "`ex[x]` needs `dep`" in project.envctl("create", "--locked", status=1).stderr
    project.envctl("update", "ex")
    project.python("import dep")


def test_an_update_says_when_an_extra_is_gone(site):
    make_wheel(site.index, "ex", "1.0", requires=["dep; extra == 'x'"])
    make_wheel(site.index, "dep", "1.0")
    project = site.create("ex[x]")
    make_wheel(site.index, "ex", "2.0")
    assert "ex 2.0 has no extra `x`" in project.envctl("update").stderr


def test_a_copys_editable_package_is_its_own_by_any_path_and_in_a_pack(site):
    original = site.project("original")
    write_tree(original.folder, project_files("mine"))
    (site.root / "link").symlink_to(original.folder)
    original.envctl(*site.create_arguments("-e", site.root / "link"))
    copy = Project(shutil.copytree(original.folder, site.root / "copy"), **original.variables)
    assert copy.python("import mine; print(mine.__file__)").startswith(f"{copy.folder}/")
    assert "envctl create" in copy.envctl("pack", "../pack", status=1).stderr
    copy.envctl("create")
    assert f"reads it from `{copy.folder}`" in copy.envctl("pack", "../pack").stderr
