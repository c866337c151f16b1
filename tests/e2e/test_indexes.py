"""Other indexes, named in envctl.toml, a requirements file or pip's settings."""

import contextlib
import os
import shutil
import sys
from pathlib import Path

import pytest
from index_server import World, module
from kit import make_wheel, snapshot
from sources import make_sdist, project_files

SECRET = "s3cr3t-word"
LOGIN = f"me:{SECRET}"


@pytest.fixture
def world(tmp_path):
    with World(tmp_path) as world:
        yield world


@pytest.fixture
def lab(world):
    return world.index("lab")


def table(url, further=""):
    return f'[indexes]\nlab = {{ url = "{url}"{further and ", " + further} }}'


def listing(project, *lines):
    (project.folder / "r.txt").write_text("\n".join(lines) + "\n")
    return project


def copy_of(project, world, name, **variables):
    """A colleague's checkout, with a store of its own."""
    other = world.project(name, store=f"{name}-cache", **variables)
    for file in ("envctl.toml", "envctl.lock"):
        shutil.copy(project.folder / file, other.folder)
    return other


def test_a_tied_package_comes_from_its_index_alone_here_there_and_in_a_mirror(world, lab):
    world.main.add("tool", "1.0", requires=["inner"])
    world.main.add("inner", "1.0", code="STRANGER = 1")
    world.main.add("inner", "99.0")
    world.main.add("leaf", "1.0")
    lab.add("inner", "1.0", requires=["leaf"], code="OURS = 1")
    lab.add("leaf", "5.0")
    lab.add("tool", "5.0")
    project = world.project().write(["tool"], table(lab.url, 'packages = ["Inner"]'))
    project.envctl("create")
    assert project.versions() == {"tool": "1.0", "inner": "1.0", "leaf": "1.0"}

    other = copy_of(project, world, "other")
    other.envctl("create", "--locked")
    assert other.python("import inner; print(inner.OURS)") == "1"
    assert lab.asked_names() == {"inner"}
    assert "inner" not in world.main.asked_names()

    project.envctl("mirror", world.root / "saved")
    lab.status = world.main.status = 503
    node = copy_of(project, world, "node", ENVCTL_MIRROR=world.root / "saved")
    node.envctl("create", "--locked", "--offline")
    assert node.python("import inner; print(inner.OURS)") == "1"


@pytest.mark.parametrize(("status", "asked"), [(404, "tool"), (401, "inner"), (503, "tool")])
def test_a_tied_package_is_never_taken_elsewhere(world, lab, status, asked):
    world.main.add("tool", "1.0", requires=["inner"])
    world.main.add("inner", "99.0")
    lab.status = status
    project = world.project().write([asked], table(lab.url, 'packages = ["inner"]'))
    said = project.envctl("create", status=1).stderr
    assert "inner" in said and "lab" in said and lab.asked_names() == {"inner"}
    assert ("credentials" in said) == (status == 401)
    assert "inner" not in world.main.asked_names()


def test_a_tied_package_gets_the_range_and_extras_that_another_asks(world, lab):
    world.main.add("tool", "1.0", requires=["inner[fast]<2"])
    world.main.add("leaf", "1.0")
    for version in ("1.0", "2.0"):
        lab.add("inner", version, requires=["leaf; extra == 'fast'"])
    lab.add("unwanted", "1.0")
    project = world.project().write(["tool"], table(lab.url, 'packages = ["inner", "unwanted"]'))
    assert project.planned("create") == {"tool": "1.0", "inner": "1.0", "leaf": "1.0"}


def test_an_older_release_is_tried_when_the_tied_package_does_not_suit_the_newest(world, lab):
    world.main.add("tool", "1.0", requires=["inner"])
    world.main.add("tool", "2.0", requires=["inner>=2"])
    lab.add("inner", "1.0")
    project = world.project().write(["tool"], table(lab.url, 'packages = ["inner"]'))
    assert project.planned("create") == {"tool": "1.0", "inner": "1.0"}


def test_tying_a_locked_package_replaces_the_strangers_file(world, lab):
    world.main.add("inner", "1.0")
    lab.add("inner", "1.0", code="OURS = 1")
    project = world.project().write(["inner"])
    project.envctl("create", ENVCTL_MIRROR=world.root / "served")
    project.write(["inner"], table(lab.url, 'packages = ["inner"]'))
    assert "envctl.lock" in project.envctl("create", "--locked", status=1).stderr
    project.envctl("create")
    assert project.python("import inner; print(inner.OURS)") == "1"


@pytest.mark.parametrize("kind", ["extra", "find-links"])
def test_a_newer_stranger_on_the_main_index_does_not_win(world, lab, kind):
    lab.add("inner", "1.0", requires=["leaf"])
    world.main.add("inner", "99.0")
    world.main.add("leaf", "1.0")
    project = world.project().write(["inner"], table(lab.url + "/", f'kind = "{kind}"'))
    assert project.planned("create") == {"inner": "1.0", "leaf": "1.0"}


def test_a_main_index_takes_the_place_of_pips(world, lab):
    lab.add("inner", "1.0")
    world.main.add("leaf", "1.0")
    project = world.project().write(["inner"], table(lab.url, 'kind = "main"'))
    project.envctl("create")
    assert "no package `leaf`" in project.envctl("add", "leaf", status=1).stderr
    assert world.main.requests == []


def test_a_folder_of_wheels_moves_with_the_project(world):
    project = world.project().write(
        ["inner"], table("my wheels", 'kind = "find-links", packages = ["inner"]')
    )
    make_wheel(project.folder / "my wheels", "inner", "1.0")
    project.envctl("create")
    other = copy_of(project, world, "other")
    (project.folder / "my wheels").rename(other.folder / "my wheels")
    other.envctl("create", "--locked")
    assert other.versions() == {"inner": "1.0"}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('lab = { url = "URL", kind = "mian" }', "find-links"),
        ('lab = { url = "URL", package = ["inner"] }', "packages"),
        ('lab = { url = "URL", packages = ["inner==1"] }', "only names"),
        ('lab = { packages = ["inner"] }', "url"),
        ('lab = { url = "URL/${NO_SUCH}" }', "NO_SUCH"),
        ('lab = { url = "nowhere", kind = "find-links" }', "nowhere"),
        ('a = { url = "URL", kind = "main" }\nb = { url = "URL2", kind = "main" }', "main"),
    ],
)
def test_a_wrong_index_is_refused_in_words_about_the_project(world, lab, line, words):
    world.main.add("inner", "1.0")
    lab.add("inner", "1.0")
    project = world.project().write(["inner"], "[indexes]\n" + line.replace("URL", lab.url))
    said = project.envctl("create", "--dry-run", status=1).stderr
    assert words in said
    assert "uv" not in said.replace(str(world.root), "").split()


@pytest.mark.parametrize("option", ["--index-url ", "--extra-index-url=", "-f "])
def test_a_requirements_file_gives_the_project_its_index(world, lab, option):
    lab.add("inner", "1.0")
    lab.add("later", "1.0")
    project = listing(world.project(), f"{option}{lab.url}/", "inner")
    project.create("-r", "r.txt")
    assert project.planned("add", "later") == {"inner": "1.0", "later": "1.0"}
    before = project.text("envctl.toml")
    project.envctl("add", "-r", "r.txt")
    assert project.text("envctl.toml") == before


def test_a_private_index_that_is_down_is_not_replaced_by_a_stranger(world, lab):
    world.main.add("inner", "99.0")
    lab.status = 503
    project = listing(world.project(), f"--extra-index-url {lab.url}", "inner")
    assert lab.url in project.refusal("-r", "r.txt")


def test_a_private_index_that_refuses_access_is_not_replaced_by_a_stranger(world):
    world.main.add("inner", "99.0")
    lab = world.index("lab", login=LOGIN)
    project = listing(world.project(), f"--extra-index-url {lab.url}", "inner")
    assert "credentials" in project.refusal("-r", "r.txt")


def torch_index(world, label):
    index = world.index(f"whl/{label}")
    cuda = {"cu124": "12.4", "cpu": None}[label]
    for torch, vision in (("2.6.0", "0.21.0"), ("2.5.1", "0.20.1")):
        files = module("torch", f"{torch}+{label}", "")
        files["torch/version.py"] = f"__version__ = '{torch}+{label}'\ncuda = {cuda!r}\n"
        index.add("torch", f"{torch}+{label}", files=files, requires=["leaf"])
        index.add("torchvision", f"{vision}+{label}", requires=[f"torch=={torch}"])
    index.add("leaf", "0.1")
    world.main.add("leaf", "1.0")
    world.main.add("torchvision", "0.21.0", requires=["torch==2.6.0"])
    return index


@pytest.mark.parametrize(
    ("label", "option", "torch"),
    [("cu124", "--extra-index-url", "torch==2.6.0+cu124"), ("cpu", "--index-url", "torch==2.6.0")],
)
def test_torch_and_its_companion_come_from_the_index_of_one_build(world, label, option, torch):
    index = torch_index(world, label)
    project = listing(world.project(), f"{option} {index.url}", torch, "torchvision")
    project.create("-r", "r.txt", *(["--gpu", "A100"] if label != "cpu" else []))
    assert project.versions() == {
        "torch": f"2.6.0+{label}",
        "torchvision": f"0.21.0+{label}",
        "leaf": "0.1" if option == "--index-url" else "1.0",
    }
    assert ("leaf" in index.asked_names()) == (option == "--index-url")


def test_a_companion_added_later_matches_the_torch_that_is_held(world):
    index = torch_index(world, "cpu")
    project = listing(world.project(), f"--extra-index-url {index.url}", "torch==2.5.1+cpu")
    project.create("-r", "r.txt")
    assert project.planned("add", "torchvision")["torchvision"] == "0.20.1+cpu"


def test_a_build_for_a_cuda_that_the_driver_cannot_run_is_refused(world):
    index = torch_index(world, "cu124")
    project = listing(world.project(), f"--extra-index-url {index.url}", "torch==2.6.0+cu124")
    said = project.refusal("-r", "r.txt", "--gpu", "V100", "--driver", "470.82.01")
    assert "driver" in said.split("error: ")[1] and "470.82.01" in said


@pytest.mark.parametrize("status", [503, 403])
def test_the_manifest_stands_in_for_a_torch_index_that_is_down(world, status):
    index = torch_index(world, "cu124")
    index.status = status
    project = listing(world.project(), f"--extra-index-url {index.url}", "torch==2.6.0+cu124")
    result = project.envctl("create", "-r", "r.txt", "--gpu", "A100", "--dry-run")
    assert f"`{index.url}` is left out" in result.stderr
    assert "torch 2.6.0" in result.stderr and "cuda 12.4" in result.stderr


def descendants_commands(parent):
    commands = []
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{parent}/task").iterdir():
            for child in (task / "children").read_text().split():
                commands.append(Path(f"/proc/{child}/cmdline").read_text())
                commands += descendants_commands(child)
    return commands


@pytest.mark.parametrize("way", ["url", "variable", "netrc", "list"])
def test_credentials_are_used_and_leave_no_trace(world, way):
    lab = world.index("lab", login=LOGIN)
    lab.add("inner", "1.0")
    commands = []
    lab.on_request = lambda: commands.extend(descendants_commands(os.getpid()))
    project = world.project(TOKEN=SECRET)
    url = {"variable": lab.url_with("me:${TOKEN}"), "netrc": lab.url}.get(way, lab.url_with(LOGIN))
    if way == "netrc":
        (world.home / ".netrc").write_text(f"machine 127.0.0.1 login me password {SECRET}\n")
    if way == "list":
        results = [listing(project, f"--extra-index-url {url}", "inner").create("-r", "r.txt")]
    else:
        results = [project.write(["inner"], table(url, 'packages = ["inner"]')).envctl("create")]
    assert project.versions() == {"inner": "1.0"}
    results.append(project.envctl("why", "inner"))
    lab.status = 500
    results.append(project.envctl("update", "inner", status=None))

    assert any("download" in each for each in commands)
    assert SECRET not in "".join(commands)
    assert SECRET not in "".join(each.stdout + each.stderr for each in results)
    files = {**snapshot(project.folder), **snapshot(world.root / "cache")}
    # Each generation keeps the project file, as the user wrote it.
    own = {"url": "envctl.toml", "list": "r.txt"}.get(way)
    assert [
        path for path, data in files.items() if SECRET.encode() in data and path.name != own
    ] == []


def test_a_password_in_a_variable_may_hold_any_character(world):
    # Even if it is misread as an address, it leads to this server.
    password = f"p@127.0.0.1:{world.server.server_port}/w0rd#?1"
    lab = world.index("lab", login=f"me:{password}")
    lab.add("inner", "1.0")
    project = world.project(TOKEN=password).write(["inner"], table(lab.url_with("me:${TOKEN}")))
    result = project.envctl("create", "--dry-run", status=None)
    assert "w0rd" not in result.stderr
    assert result.returncode == 0, result.stderr


def test_pip_conf_is_obeyed_and_a_variable_goes_before_it(world, lab):
    place = ".config/pip/pip.conf"
    site = world.index("site")
    site.add("tool", "1.0", requires=["inner"])
    world.main.add("tool", "2.0", requires=["inner"])
    lab.add("inner", "1.0")
    (world.home / place).parent.mkdir(parents=True)
    (world.home / place).write_text(
        f"[global]\nindex_url = {site.url}\n[install]\nextra-index-url =\n    {lab.url}\n"
    )
    project = world.project()
    del project.variables["PIP_CONFIG_FILE"]
    assert project.plan("tool")["tool"] == "2.0"
    project.create("tool", PIP_INDEX_URL="")
    assert project.versions() == {"tool": "1.0", "inner": "1.0"}


def test_settings_that_only_uv_knows_are_ignored(world, lab):
    world.main.add("tool", "1.0")
    lab.add("tool", "2.0")
    project = world.project(UV_INDEX=lab.url)
    (project.folder / "uv.toml").write_text(f'index-url = "{lab.url}"\n')
    assert project.plan("tool") == {"tool": "1.0"}


def test_pips_choices_among_files_are_obeyed(world):
    world.main.add("tool", "1.0")
    world.main.publish("tool", make_sdist(world.main.folder, "tool", "2.0", project_files("tool")))
    world.main.add("tool", "3.0rc1")
    project = world.project()
    assert project.plan("tool", PIP_ONLY_BINARY=":all:") == {"tool": "1.0"}
    assert project.plan("tool", PIP_PRE="1") == {"tool": "3.0rc1"}


def test_pip_may_prefer_wheels(world):
    world.main.add("tool", "1.0")
    world.main.publish("tool", make_sdist(world.main.folder, "tool", "2.0", project_files("tool")))
    project = world.project()
    assert project.plan("tool", PIP_PREFER_BINARY="1") == {"tool": "1.0"}


def test_a_site_with_only_a_folder_of_wheels(world):
    make_wheel(world.root / "wheels", "tool", "1.0")
    project = world.project(PIP_NO_INDEX="1", PIP_FIND_LINKS=world.root / "wheels")
    assert project.plan("tool") == {"tool": "1.0"}
    assert world.main.requests == []


def test_an_index_without_hashes_or_metadata_files(world):
    plain = world.index("plain", plain=True)
    plain.add("tool", "1.0", requires=["leaf"])
    plain.add("leaf", "1.0")
    project = world.project(PIP_INDEX_URL=plain.url)
    project.create("tool")
    assert project.versions() == {"tool": "1.0", "leaf": "1.0"}

    plain.add("leaf", "1.0", code="ALTERED = 1")
    other = copy_of(project, world, "other", PIP_INDEX_URL=plain.url)
    said = other.envctl("create", "--locked", status=1).stderr
    assert "leaf" in said and "can reach its index" not in said


def test_an_index_with_hashes_and_no_metadata_files(world):
    for name, needs in (("tool", ["leaf"]), ("leaf", [])):
        wheel = make_wheel(world.main.folder, name, "1.0", requires=needs)
        world.main.publish(name, wheel, **{"core-metadata": False})
    assert world.project().plan("tool") == {"tool": "1.0", "leaf": "1.0"}


@pytest.mark.real
@pytest.mark.full
def test_an_old_pip_on_path_still_fetches(real_project, world):
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba")
    project, old = real_project("old-pip"), world.root / "old"
    project.execute(
        "micromamba", "create", "-qy", "-p", old, "-c", "conda-forge", "python=3.8", "pip=20.0"
    )
    assert project.execute(old / "bin/pip", "--version").stdout.startswith("pip 20.0")
    project.variables.update(PATH=f"{old}/bin:/usr/bin:/bin", ENVCTL_CACHE=str(world.root / "c"))
    project.envctl("create", "--base", sys.executable, "six==1.16.0", "ujson==5.10.0")
    assert project.python("import six, ujson; print(ujson.__version__)") == "5.10.0"
