"""`envctl create` on tiny packages: what it writes, when it does nothing, and how it fails."""

import subprocess

import pytest
from kit import ENVCTL, make_wheel


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def test_installs_a_package_with_its_dependencies_and_scripts(site):
    site.add_wheel("leaf", "1.0")
    site.add_wheel("leaf", "2.0")
    cli = {"tool.py": "import leaf\ndef main(): print(leaf.VERSION)"}
    site.add_wheel("tool", "1.0", files=cli, requires=["leaf<2"], scripts={"tool": "tool:main"})
    project = site.create("Tool")
    assert project.envctl("run", "tool").stdout == "1.0\n"
    assert 'packages = [\n  "tool",\n]' in (project.folder / "envctl.toml").read_text()
    assert list(project.generation().rglob("leaf/__pycache__/*.pyc"))
    assert not [path for path in project.prefix.rglob("*") if path.is_symlink()]


def test_again_with_no_change_touches_nothing(site):
    site.add_wheel("leaf", "1.0")
    project = site.create("leaf")
    before = snapshot(project.folder)
    for arguments in (site.create_arguments("leaf"), ["create"], ["create", "--locked"]):
        assert "Nothing to do" in project.envctl(*arguments).stderr
    assert snapshot(project.folder) == before


def test_a_deleted_file_is_noticed(site):
    site.add_wheel("leaf", "1.0")
    project = site.create("leaf")
    next(project.generation().rglob("leaf/__init__.py")).unlink()
    project.envctl("create")
    assert project.python("import leaf; print(leaf.VERSION)") == "1.0"


def test_a_second_project_gets_the_same_lock_from_the_store_alone(site):
    wheel = site.add_wheel("leaf", "1.0")
    first = site.create("leaf")
    wheel.unlink()
    second = site.create("leaf", "--offline", name="second")
    assert (second.folder / "envctl.lock").read_text() == (first.folder / "envctl.lock").read_text()


def test_the_lock_holds_versions_until_the_request_changes(site):
    site.add_wheel("leaf", "1.0")
    site.add_wheel("other", "1.0")
    project = site.create("leaf")
    site.add_wheel("leaf", "2.0")
    assert "other" in project.envctl("create", "other", "--locked", status=1).stderr
    assert "+ other 1.0" in project.envctl("create", "other").stderr
    assert project.python("import leaf, other; print(leaf.VERSION)") == "1.0"


def test_a_dry_run_writes_nothing(site):
    project = site.project()
    report = project.json("create", "--profile", "cpu", "--dry-run", ENVCTL_MIRROR="")
    assert {"python", "torch"} == set(report["stack"])
    assert all(len(package["sha256"]) == 64 for package in report["packages"])
    assert not list(project.folder.iterdir())
    assert not site.cache.exists()


def test_packages_outside_the_manifest_are_locked_by_hash_without_addresses(site):
    site.add_wheel("leaf", "1.0")
    make_wheel(site.index, "stranger", "1.0", requires=["leaf", "helper"])
    make_wheel(site.index, "helper", "3.0")
    project = site.project()
    project.envctl(*site.create_arguments("leaf", "stranger"))
    assert project.python("import stranger, helper; print(helper.VERSION)") == "3.0"
    assert str(site.index) not in (project.folder / "envctl.lock").read_text()


def test_a_local_folder_of_wheels_becomes_a_manifest(site):
    make_wheel(site.root / "wheels", "private", "4.2")
    project = site.project()
    project.envctl("manifest", "add", "--manifest", site.manifest, site.root / "wheels")
    project.envctl(*site.create_arguments("private", "--offline"))
    assert project.python("import private; print(private.VERSION)") == "4.2"


def test_manifest_check_fails_for_a_profile_that_cannot_solve(site):
    (site.manifest / "p.toml").write_text('[[profile]]\nname = "old"\ndepends = ["torch==0.4"]')
    result = site.project().envctl("manifest", "check", "--manifest", site.manifest, status=1)
    assert "profile old needs torch==0.4" in result.stderr


def test_an_environment_that_would_not_link_leaves_the_old_one(site, tmp_path):
    source = "#include <stddef.h>\nvoid absent(void); void* PyInit_bad() { absent(); return NULL; }"
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "bad.so"]
    subprocess.run(command, input=source, text=True, check=True)
    site.add_wheel("leaf", "1.0")
    site.add_wheel("bad", "1.0", files={"bad.so": (tmp_path / "bad.so").read_bytes()})
    project = site.create("leaf")
    old = project.generation(), (project.folder / "envctl.toml").read_text()
    assert "absent" in project.envctl("create", "bad", status=1).stderr
    assert (project.generation(), (project.folder / "envctl.toml").read_text()) == old


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--profile", "cpuu"], 1, ["cpuu", "did you mean `cpu`"]),
        (["lea"], 1, ["no package `lea`", "did you mean `leaf`"]),
        (["leaf=="], 1, ["leaf==", "as for pip"]),
        (["leaf", "--gpu", "sm_x"], 2, ["sm_x", "compute capability"]),
        (["leaf", "--ofline"], 2, ["did you mean `--offline`"]),
        (["cut"], 1, ["cut-1.0", "hint:"]),
        (["swapped"], 1, ["swapped-1.0", "SHA-256"]),
        (["escape"], 1, ["escape-1.0", "../outside"]),
        (["leaf", "twin"], 1, ["leaf/__init__.py", "leaf 1.0", "twin 1.0"]),
    ],
)
def test_bad_input_is_explained_and_leaves_nothing(site, arguments, status, words):
    site.add_wheel("leaf", "1.0")
    site.add_wheel("twin", "1.0", files={"leaf/__init__.py": "different"})
    site.add_wheel("escape", "1.0", files={"../outside": ""})
    cut = site.add_wheel("cut", "1.0")
    cut.write_bytes(cut.read_bytes()[:100])
    swapped = site.add_wheel("swapped", "1.0")
    swapped.write_bytes(swapped.read_bytes().replace(b"METADATA", b"METADATE"))

    project = site.project()
    result = project.envctl(*site.create_arguments(*arguments), status=status)
    assert [word for word in words if word not in result.stderr] == [], result.stderr
    assert not list(project.folder.iterdir())


def test_a_malformed_project_file_is_named_with_its_line(site):
    project = site.project()
    (project.folder / "envctl.toml").write_text("format = 1\nprofile = cpu\n")
    assert "envctl.toml:2" in project.envctl("create", status=1).stderr


def test_an_environment_never_becomes_its_own_base(site):
    site.add_wheel("leaf", "1.0")
    site.add_wheel("other", "1.0")
    project = site.project()
    project.envctl("create", "--base", "python3", "--manifest", site.manifest, "leaf")
    project.envctl("run", ENVCTL, "add", "other")
    assert str(project.prefix) not in (project.folder / "envctl.lock").read_text()
    own = project.prefix / "bin/python"
    assert "inside the environment" in project.envctl("create", "--base", own, status=1).stderr


def test_a_shared_prefix_never_carries_one_projects_file_into_another(site):
    site.add_wheel("leaf", "1.0")
    site.add_wheel("other", "1.0")
    shared = ["--prefix", site.root / "shared"]
    site.create("leaf", *shared, name="first")
    second = site.project("second")
    assert "another project" in second.envctl(*site.create_arguments("other", *shared)).stderr
    before = (second.folder / "envctl.toml").read_text()
    second.envctl("rollback", *shared)
    assert (second.folder / "envctl.toml").read_text() == before


def test_a_folder_inside_a_project_belongs_to_it(site):
    site.add_wheel("leaf", "1.0")
    site.add_wheel("other", "1.0")
    project = site.create("leaf")
    inner = site.project("project/inner")
    inner.envctl("create", "other")
    assert not list(inner.folder.iterdir())
    project.python("import leaf, other")


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["cpu"], "--profile cpu"),
        (["--gpu", "A100", "H100"], "--gpu A100,H100"),
        (["requirements.txt"], "-r requirements.txt"),
        (["--profile", "cpu", "--offline", "python==3.11"], "`python==3.11.*`"),
        (["--profile", "cpu", "deepspeed"], "deepspeed"),
    ],
)
def test_a_slip_gets_the_words_that_were_meant(site, arguments, hint):
    project = site.project()
    (project.folder / "requirements.txt").write_text("six\n")
    result = project.envctl(
        "create", "--dry-run", *arguments, status=None, ENVCTL_MIRROR="http://127.0.0.1:1"
    )
    assert result.returncode != 0
    assert hint in result.stderr


def test_an_old_lock_is_not_mirrored_nor_another_file_packed_over(site):
    site.add_wheel("leaf", "1.0")
    project = site.create("leaf")
    assert "not a pack" in project.envctl("pack", "envctl.toml", status=1).stderr
    file = project.folder / "envctl.toml"
    file.write_text(file.read_text().replace('"leaf"', '"leaf==1.0"'))
    assert "out of date" in project.envctl("mirror", "saved", status=1).stderr
