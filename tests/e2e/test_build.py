"""Recipes, built with the host's compiler over the tests' own Python."""

import shutil
import subprocess

import pytest
from kit import ENVCTL
from sources import add_recipe, commit, extension, git, project_files, within, write_tree

LOCAL_SUBMODULES = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "protocol.file.allow",
    "GIT_CONFIG_VALUE_0": "always",
}


def create(site, *specs, name="project", **options):
    project = site.project(name)
    return project, project.envctl(*site.create_arguments(*specs), **options).stderr


def refusal(site, *specs):
    project, said = create(site, *specs, status=1)
    assert not project.prefix.exists()
    return said


def native(site, recipe="", source=None):
    files = {**project_files("fast"), "fast_ops.c": source or extension("fast_ops")}
    add_recipe(site, "fast", files, recipe, depends=["gcc"])


def test_a_second_project_and_an_unrelated_package_compile_nothing(site):
    native(site, 'modules = ["fast", "fast_ops"]')
    site.add_wheel("other", "1.0")
    project, said = create(site, "fast")
    assert "Building fast 1.0" in said
    assert project.python("import fast_ops; print(fast_ops.answer())") == "42"
    assert "Building" not in project.envctl("create", "other").stderr
    second, said = create(site, "fast", name="second")
    assert "Building" not in said
    assert second.python("import fast_ops; print(fast_ops.answer())") == "42"


def test_a_changed_recipe_builds_again(site):
    native(site)
    create(site, "fast")
    native(site, '[[package.recipe.patch]]\nfiles = "*.c"\nfrom = "42"\nto = "43"')
    project, _ = create(site, "fast", name="second")
    assert project.python("import fast_ops; print(fast_ops.answer())") == "43"


def test_nothing_of_the_host_gets_in(site):
    recipe = """variables = { MINE = "{version} -march={cpu}" }
        [[package.recipe.step]]
        settings = { "--build-option" = "-j{jobs}" }"""
    native(site, recipe)
    project, _ = create(site, "fast", CC="/bin/false", CFLAGS="-bad", SECRET="x", ENVCTL_JOBS=1)
    settings, variables = eval(
        project.python("from fast.built import *; print((SETTINGS, VARIABLES))")
    )
    assert settings == {"--build-option": "-j1"}
    assert variables["MINE"].startswith("1.0 -march=x86-64")
    assert variables["CUDA_VISIBLE_DEVICES"] == ""
    assert not {"CFLAGS", "SECRET", "CUDA_HOME"} & set(variables)


def test_a_build_has_no_network(site):
    add_recipe(site, "needy", project_files("needy", code="import socket; socket.socket()"))
    said = refusal(site, "needy")
    assert "Network is unreachable" in said and "builds have no network" in said


def test_a_failure_shows_the_first_error_and_the_log(site):
    native(site, source=extension("fast_ops", "first_mistake") + "int x = second_mistake;\n" * 40)
    said = refusal(site, "fast")
    assert "cannot build fast 1.0" in said and "fast_ops.c:3" in said and "first_mistake" in said
    assert "Traceback" not in said
    (log,) = site.cache.glob("**/logs/*.log")
    assert f"`{log}`" in said and "second_mistake" in log.read_text()


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ('modules = ["fast_ops", "amp_C"]', "did not produce the module `amp_C`"),
        ('libraries = ["libshim.so"]', "did not produce the library `libshim.so`"),
        ('install = [{ from = "out/*.so", to = "lib" }]', "made no `out/*.so`"),
        ('patch = [{ files = "*.c", from = "absent" }]', "`*.c` does not contain `absent`"),
        ('patch = [{ files = "setup.py", from = "x" }]', "the source has no `setup.py`"),
        ('step = [{ folder = "optim" }]', "the source has no directory `optim`"),
        ('variables = { A = "{gpu-numbers}" }', "add `cuda-compiler`"),
        ('variables = { A = "{gpus}" }', "fast.toml:10: unknown placeholder `{gpus}`"),
        ('install = [{ from = "x", to = "../x" }]', "relative path with no `..`"),
    ],
)
def test_a_recipe_that_does_not_fit_fails_loudly(site, recipe, message):
    native(site, recipe)
    assert message in refusal(site, "fast")


def test_a_result_that_does_not_link_is_refused(site):
    native(site, source=extension("fast_ops", "nowhere()", "int nowhere(void);"))
    assert "nowhere" in refusal(site, "fast")


def test_libraries_shims_and_wheels_in_sub_folders_survive_a_move(site):
    site.add_wheel("stock-comm", "2.0", files={"vendor/comm/lib/libcomm.so.2": "not the one"})
    comm = {
        "comm.c": "int reduce(int x) { return x + 1; }\nconst char* origin = ORIGIN;\n",
        "comm.h": "int reduce(int x);\n",
        "Makefile": "all:\n\tmkdir -p out\n\t$(CC) -shared -fPIC -DORIGIN='\"$(CURDIR)\"' comm.c "
        "-Wl,-soname,libcomm.so.2,-rpath,$(CURDIR)/out -o out/libcomm.so.2.1\n"
        "\tln -s libcomm.so.2.1 out/libcomm.so.2\n",
    }
    recipe = """libraries = ["libcomm.so.2"]
        step = [{ kind = "make", arguments = ["all"] }]
        install = [{ from = "out/libcomm.so.2", to = "{site}/vendor/comm/lib" },
                   { from = "comm.h", to = "{site}/vendor/comm/include" }]"""
    facts = 'replaces = ["stock-comm"]\nlayout = { libraries = ["{site}/vendor/comm/lib"] }'
    add_recipe(site, "fork", comm, recipe, ["gcc", "conda::make"], facts)

    shim = """#define _GNU_SOURCE
        #include <dlfcn.h>
        int reduce(int x) { return 100 * ((int (*)(int))dlsym(RTLD_NEXT, "reduce"))(x); }"""
    optim = {
        **project_files("optim"),
        "amp_adam.c": extension("amp_adam", "reduce(1)", "#include <comm.h>"),
    }
    files = {**project_files("amp"), "dist/shim.c": shim, **within("amp/optim", optim)}
    recipe = """modules = ["amp", "amp_adam"]
        install = [{ from = "dist/libshim.so", to = "lib" }]
        [[package.recipe.step]]
        folder = "amp/optim"
        [package.recipe.step.variables]
        FLAGS = '''-I{site}/vendor/comm/include {site}/vendor/comm/lib/libcomm.so.2
                   -Wl,-rpath,{site}/vendor/comm/lib:{source}'''
        [[package.recipe.step]]
        [[package.recipe.step]]
        kind = "command"
        folder = "dist"
        arguments = ["gcc", "-shared", "-fPIC", "shim.c", "-o", "libshim.so", "-ldl"]"""
    facts = 'layout = { preload = ["libshim.so", "libcomm.so.2"] }'
    add_recipe(site, "amp", files, recipe, ["gcc", "fork", "stock-comm"], facts)

    project, _ = create(site, "amp")
    assert "stock-comm" not in [
        each["name"] for each in project.json("create", "--dry-run")["packages"]
    ]
    moved = site.project("moved")
    shutil.move(project.prefix, moved.prefix)
    code = "import amp_adam, os; print(amp_adam.answer()); "
    code += "os.system('grep -c libshim /proc/self/maps')"
    assert moved.execute(moved.prefix / "bin/python", "-uc", code).stdout.split() == ["200", "0"]
    (module,) = moved.prefix.glob("**/amp_adam.so")
    assert "[$ORIGIN/vendor/comm/lib]" in subprocess.getoutput(f"readelf -d {module}")
    assert [each.name for each in module.parent.glob("*.dist-info")].count("amp-1.0.dist-info") == 1
    for path in [module, *moved.prefix.glob("**/libcomm.so.2")]:
        assert b"/tmp" not in path.read_bytes()


def test_a_repository_is_locked_with_its_submodules(site):
    inner = commit(site.root / "inner", {"value.h": "#define VALUE 7\n"})
    repository = site.root / "outer"
    files = {
        **project_files("fast"),
        "ops.c": extension("ops", "VALUE", '#include "third/value.h"'),
    }
    commit(repository, files)
    git(repository, "submodule", "add", "../inner", "third")
    first = commit(repository, {}, tag="v1.0")
    add_recipe(site, "fast", repository.as_uri(), depends=["gcc"])
    site.add_wheel("other", "1.0")

    project, _ = create(site, "fast", **LOCAL_SUBMODULES)
    assert project.python("import ops; print(ops.answer())") == "7"
    lock = project.folder / "envctl.lock"
    assert f'commit = "{first}"' in lock.read_text() and f'third = "{inner}"' in lock.read_text()

    # The tag moves, and neither another package nor an empty store follows it.
    commit(repository, {"ops.c": extension("ops", "8")}, tag="v1.0")
    project.envctl("create", "other", ENVCTL_CACHE=site.root / "empty", **LOCAL_SUBMODULES)
    assert project.python("import ops; print(ops.answer())") == "7"


def test_an_unreachable_source_fails_first_and_names_the_way_out(site):
    site.add_wheel("big", "1.0")
    facts = 'evidence = "solved"\nnotice = "Mind the gap"'
    add_recipe(site, "far", (site.root / "absent").as_uri(), depends=["big"], facts=facts)
    create(site, "far", "--dry-run")
    said = refusal(site, "far")
    assert "--source far=DIR" in said and "Untested recipes" in said and "Mind the gap" in said
    assert not list(site.cache.glob("**/big"))


def test_credentials_reach_neither_a_lock_nor_a_message(site):
    said = refusal(site, "--offline", "x @ git+https://me:hunter2@example.org/x.git")
    assert "credentials" in said and "hunter2" not in said


def test_a_local_source_stands_in_and_its_changes_are_noticed(site):
    add_recipe(site, "far", (site.root / "absent").as_uri())
    checkout = site.root / "checkout"
    commit(checkout, {**project_files("far"), ".gitignore": "*.log\n"})
    project, _ = create(site, "far", "--source", f"far={checkout}")
    assert git(checkout, "status", "--short", "--ignored") == ""

    write_tree(checkout, {"run.log": "", "far/__pycache__/x.pyc": ""})
    assert "Building" not in project.envctl("create").stderr
    write_tree(checkout, {"far/__init__.py": "VERSION = 'edited'\n"})
    assert "has changed" in project.envctl("create", "--locked", status=1).stderr
    project.envctl("create")
    assert project.python("import far; print(far.VERSION)") == "edited"


def test_a_source_for_nothing_is_refused(site):
    add_recipe(site, "fastest", project_files("fastest"))
    assert "did you mean `fastest`" in refusal(site, "fastest", "--source", "fastst=.")


def test_build_requirements_stay_out_of_the_environment(site):
    site.add_wheel("tool", "1.0")
    add_recipe(site, "made", project_files("made", code="import tool"), 'requires = ["tool"]')
    project, _ = create(site, "made")
    assert "build-only = true" in (project.folder / "envctl.lock").read_text()
    project.python("import tool", status=1)
    project.envctl("create", "tool")
    project.python("import made, tool")


def fake_toolkit(folder, version):
    nvcc = write_tree(folder, {"bin/nvcc": f"#!/bin/sh\necho V{version} sm_80 sm_86 sm_87\n"})
    (nvcc / "bin/nvcc").chmod(0o755)
    return folder


def test_a_sites_toolkit_is_built_with_for_the_gpus_that_it_knows(site):
    toolkit = fake_toolkit(site.root / "cuda", "11.7.99")
    add_recipe(site, "kernels", project_files("kernels"), depends=["nvcc"])
    write_tree(site.root / "project", {"envctl.toml": f'cuda-home = "{toolkit}"\n'})
    project, _ = create(site, "kernels", "--gpu", "sm_80,sm_89")
    seen = eval(project.python("from kernels.built import *; print(VARIABLES)"))
    assert (seen["CUDA_HOME"], seen["TORCH_CUDA_ARCH_LIST"]) == (str(toolkit), "8.0;8.6")
    assert project.python("import os; print(os.environ['CUDA_HOME'])") == str(toolkit)


def test_a_toolkit_refuses_a_compiler_that_is_too_new(site):
    toolkit = fake_toolkit(site.root / "cuda", "11.0.221")
    write_tree(site.root / "project", {"envctl.toml": f'cuda-home = "{toolkit}"\n'})
    assert "its nvcc refuses a newer one" in refusal(site, "--offline", "gcc", "--gpu", "sm_80")


@pytest.mark.skipif(not shutil.which("nvcc"), reason="the host has no CUDA toolkit")
def test_the_hosts_nvcc_compiles_over_a_base(site):
    recipe = """install = [{ from = "k.cubin", to = "share" }]
        step = [{ kind = "command", arguments = ["nvcc", "{gencode-flags}", "-cubin", "k.cu"] }]"""
    site.add_wheel("ninja", "99")
    add_recipe(site, "kernels", {"k.cu": "__global__ void k() {}"}, recipe, ["cuda-compiler"])
    project, _ = create(site, "--offline", "kernels", "--gpu", "sm_89")
    assert b"sm_89" in (project.generation() / "share/k.cubin").read_bytes()


def test_the_next_build_clears_away_what_a_killed_one_left(site):
    temporary = site.root / "tmp"
    temporary.mkdir()
    stall = "open('started', 'w'); import signal; signal.pause()"
    add_recipe(site, "doomed", project_files("doomed", code=stall))
    started = "ls tmp/envctl-*/doomed/started || ! kill -0 $!"
    script = f'"$@" & cd ..; until {started}; do sleep 0.05; done; kill -9 $!; wait $!'
    command = ["sh", "-c", script, "sh", ENVCTL, *site.create_arguments("doomed")]
    site.project().execute(*command, status=137, TMPDIR=temporary)
    assert list(temporary.glob("envctl-*/doomed"))
    add_recipe(site, "fine", project_files("fine"))
    create(site, "fine", name="second", TMPDIR=temporary)
    assert not list(temporary.glob("envctl-*/doomed"))


def test_a_mirror_holds_repositories_and_finished_builds(site):
    repository = site.root / "repository"
    commit(repository, {**project_files("fast"), "ops.c": extension("ops")}, tag="v1.0")
    add_recipe(site, "fast", repository.as_uri(), depends=["gcc"])
    project, _ = create(site, "fast")
    project.envctl("mirror", site.mirror)
    shutil.rmtree(repository)

    def install_afresh(store):
        shutil.rmtree(project.prefix)
        said = project.envctl("create", "--locked", "--offline", ENVCTL_CACHE=site.root / store)
        assert project.python("import ops; print(ops.answer())") == "42"
        return said.stderr

    assert "Building" not in install_afresh("second")
    shutil.rmtree(site.mirror / "builds")
    assert "Building" in install_afresh("third")
