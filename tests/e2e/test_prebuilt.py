"""Makers' wheels, from a server on loopback, in the place of builds."""

import functools
import hashlib
import http.server
import shutil
import subprocess
import sys
import sysconfig
import threading

import pytest
from kit import make_wheel
from sources import add_recipe, extension, project_files, write_tree

PYTHON = "cp{}{}".format(*sys.version_info)
LOOK = {"ENVCTL_PREBUILT": "1"}


class Makers:
    """Publishes wheels of `fast`, whose source answers 42."""

    def __init__(self, site):
        self.site, self.folder, self.requests = site, site.root / "releases", []
        requests = self.requests

        class Handler(http.server.SimpleHTTPRequestHandler):
            def log_request(self, *_):
                requests.append(self.path)

        self.folder.mkdir()
        handler = functools.partial(Handler, directory=self.folder)
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        tags = "cp{python-major}{python-minor}-none-linux_{arch}.whl"
        recipe = f"""modules = ["fast_ops"]
            [package.recipe.prebuilt]
            url = "http://127.0.0.1:{self.server.server_port}/v{{version}}"
            files = ["fast-{{version}}+fw{{framework-major}}abi{{cxx-abi}}-{tags}",
                     "fast-{{version}}+any-{tags}"]"""
        files = {**project_files("fast"), "fast_ops.c": extension("fast_ops")}
        add_recipe(site, "fast", files, recipe, ["gcc", "framework"])
        for version in ("2.0", "3.0"):
            site.add_wheel("framework", version, 'provides = ["cxx-abi 1"]')

    def publish(self, label, value, prelude="", module="fast_ops"):
        include = "-I" + sysconfig.get_paths()["include"]
        binary = self.site.root / "module.so"
        command = ["gcc", "-shared", "-fPIC", include, "-xc", "-", "-o", binary]
        subprocess.run(command, input=extension(module, value, prelude), text=True, check=True)
        files = {f"{module}.so": binary.read_bytes()}
        tag = f"{PYTHON}-none-linux_x86_64"
        return make_wheel(self.folder / "v1.0", "fast", f"1.0+{label}", files, tag=tag)


@pytest.fixture
def makers(site):
    makers = Makers(site)
    yield makers
    makers.server.shutdown()


def create(site, *specs, **options):
    project = site.project()
    return project, project.envctl(*site.create_arguments("fast", *specs), **options).stderr


def answer(project):
    return project.python("import fast_ops; print(fast_ops.answer())")


def test_the_wheel_that_fits_is_taken_locked_and_kept(site, makers):
    makers.publish("fw2abiTRUE", 2)
    wheel = makers.publish("fw3abiTRUE", 3)
    assert "unless its makers have a wheel" in create(site, "--dry-run", **LOOK)[1]
    assert not makers.requests
    project, said = create(site, **LOOK)
    assert answer(project) == "3" and "Building" not in said
    lock = (project.folder / "envctl.lock").read_text()
    assert hashlib.sha256(wheel.read_bytes()).hexdigest() in lock

    site.add_wheel("other", "1.0")
    project.envctl("add", "other", **LOOK)
    assert answer(project) == "3" and len(makers.requests) == 1
    project.envctl("add", "framework==2.0", **LOOK)
    assert answer(project) == "2"


def test_a_wheel_that_does_not_link_or_lacks_a_module_is_passed_over(site, makers):
    makers.publish("fw3abiTRUE", "gone()", "int gone(void);")
    makers.publish("any", 7, module="another")
    project, said = create(site, **LOOK)
    assert "`gone`" in said and "lacks the module `fast_ops`" in said
    assert answer(project) == "42"
    assert "[package.prebuilt]" not in (project.folder / "envctl.lock").read_text()


def test_an_error_page_and_a_dead_server_lead_to_a_build(site, makers):
    makers.publish("any", 7).write_text("<html>Sign in first</html>")
    project, said = create(site, **LOOK)
    assert answer(project) == "42" and "Not using" in said
    makers.server.shutdown()
    makers.server.server_close()
    assert "ENVCTL_PREBUILT=0" in project.envctl("update", **LOOK).stderr
    assert answer(project) == "42"


@pytest.mark.parametrize(
    ("words", "variables", "project_file"),
    [([], {}, ""), (["--offline"], LOOK, ""), ([], LOOK, "[build.fast]\nvariables = { A = 1 }\n")],
)
def test_no_server_is_asked_when_it_must_not_be(site, makers, words, variables, project_file):
    makers.publish("any", 7)
    write_tree(site.root / "project", {"envctl.toml": project_file})
    project, _ = create(site, *words, **variables)
    assert answer(project) == "42" and not makers.requests


def test_a_locked_wheel_comes_from_a_mirror_or_is_built_and_is_never_swapped(site, makers):
    makers.publish("any", 7)
    project, _ = create(site, **LOOK)

    def install_afresh(store, how="--locked", **options):
        shutil.rmtree(project.prefix, ignore_errors=True)
        return project.envctl("create", how, ENVCTL_CACHE=site.root / store, **options).stderr

    assert "cannot get the locked wheel" in install_afresh("a", status=1)
    assert (
        "is built from its source" in install_afresh("a", "--no-bytecode")
        and answer(project) == "42"
    )
    project.envctl("mirror", site.mirror, **LOOK)
    asked = len(makers.requests)
    assert "Building" not in install_afresh("b") and answer(project) == "7"
    assert len(makers.requests) == asked

    shutil.rmtree(site.mirror / "prebuilt")
    makers.publish("any", 8)
    assert "does not match its locked hash" in install_afresh("c", status=1, **LOOK)
