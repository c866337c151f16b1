"""`envctl check` on the interpreter, and on packages that cannot share one process."""

import json
import shutil
import subprocess

import pytest
from check_kit import SUFFIX, Venv, expect, gives, runpath, uses


@pytest.fixture
def env(tmp_path):
    return Venv(tmp_path.resolve())


def shared_python(env, library):
    """A program that links `library` and answers envctl's probe with the venv's packages."""
    prefix = library.parents[1]
    program = prefix / "bin/python"
    program.parent.mkdir()
    fields = {
        "version": "3.99.0",
        "executable": program,
        "prefix": prefix,
        "base-prefix": prefix,
        "suffix": SUFFIX,
        "site": env.site,
    }
    answer = "".join(rf"\0{key}={value}" for key, value in fields.items())
    code = f'#include <unistd.h>\nint main() {{ char a[] = "{answer}"; write(1, a, sizeof a); }}'
    flags = ["-Wl,--no-as-needed", library, runpath(library.parent)]
    command = ["c++", "-w", "-xc++", "-", "-xnone", "-o", program, *flags]
    subprocess.run(command, input=code, text=True, check=True)
    return program


def test_another_libpython_is_named_and_the_modules_are_not_blamed(env):
    own = env.library(env.folder / "python/lib/libpython3.99.so.1.0", gives("PyNew_Call"))
    older = env.library(env.host / own.name, "char release[9999] = {1};")
    env.interpreter = shared_python(env, own)
    module = env.module("m", uses("PyNew_Call"))
    assert env.findings() == []
    words = [older, own, module.name, "LD_LIBRARY_PATH"]
    expect(env.findings(LD_LIBRARY_PATH=env.host), "shadowed-library", *words)


def test_a_module_for_another_python_is_an_error_unless_this_one_has_its_own(env):
    other = env.library("x/core.cpython-37m-x86_64-linux-gnu.so")
    env.package("x", "1", other, source="from . import core")
    expect(env.findings(), "python-abi", "Python 3.7", "x.core", "--force-reinstall")
    env.package("x", "1", other, env.module("x/core"), source="from . import core")
    assert env.findings() == []


def test_a_venv_whose_python_was_upgraded_has_lost_its_packages(env):
    env.record("x", "1", site=env.site.parents[1] / "python3.5/site-packages")
    expect(env.findings(), "python-abi", "for Python 3.5", "make the venv again")


def test_a_venv_over_an_environment_is_checked_as_its_launcher_starts_it(site, env):
    site.add_wheel("plain", "1")
    project = site.create("plain")
    shutil.rmtree(env.folder / "venv")
    project.envctl("run", "python", "-m", "venv", "--without-pip", env.folder / "venv")
    assert env.findings() == []
    env.record("x", "1", env.site / "x/gone.py")
    expect(env.findings(), "missing-file", "pip install")


def conda_record(env, name, *files, depends=()):
    record = json.dumps({"depends": depends, "files": files, "name": name}, indent=2)
    env.write(env.folder / f"venv/conda-meta/{name}-1.0-h0_0.json", record)


def test_a_library_that_conda_lists_but_is_gone_is_one_finding(env):
    library = env.library(env.site.parents[1] / "libblas9.so.3", gives("gemm"))
    env.module("m", uses("gemm"), library, runpath(library.parent))
    conda_record(env, "libblas", "lib/libblas9.so.3", "share/doc/README")
    assert env.findings() == []
    library.unlink()
    expect(env.findings(), "missing-file", "libblas9.so.3", "--force-reinstall libblas=1.0")


def test_conda_names_the_package_that_a_dead_interpreter_has_lost(env):
    own = env.library(env.folder / "python/lib/libpython3.99.so.1.0")
    env.interpreter = shared_python(env, own)
    record = json.dumps({"files": [f"lib/{own.name}"]})
    env.write(env.folder / "python/conda-meta/python-3.99-h0_0.json", record)
    own.unlink()
    expect(env.findings(), "missing-file", own.name, "--force-reinstall python=3.99")


def test_a_conda_package_may_be_replaced_by_pip_but_not_removed(env):
    site = env.site.relative_to(env.folder / "venv")
    conda_record(env, "num", f"{site}/num-1.0.dist-info/RECORD", f"{site}/num/old.py")
    expect(env.findings(), "missing-file", "num/old.py", severity="warning")
    conda_record(env, "user", depends=["num >=1"])
    expect(env.findings(), "missing-file", "num/old.py")
    env.package("num", "2.0")
    assert env.findings() == []


def test_an_import_before_torch_may_pick_the_wrong_copy(env):
    old = env.library("a.libs/librt9.so", gives("one"), versions="V1 { global: one; };")
    script = "V1 { global: one; }; V2 { global: two; } V1;"
    new = env.library("b.libs/librt9.so", gives("one", "two"), versions=script)
    torch = env.torch(new)
    first = env.module("arrow", uses("one"), old, runpath(old.parent))
    second = env.module("sql", uses("two"), new, runpath(new.parent))
    assert env.loads(torch, first, second)
    assert not env.loads(first, second)
    words = ["two@V2", "import `sql` before `arrow`", f"LD_PRELOAD={new}"]
    expect(env.findings(), "shadowed-library", *words, severity="warning")


def module_with_tls(env, size, model):
    code = f'[[gnu::tls_model("{model}")]] __thread char room[{size}]; char f() {{ return *room; }}'
    library = env.library("libs/liballoc.so", code)
    return library, env.module("m", "", "-Wl,--no-as-needed", library, runpath(library.parent))


@pytest.mark.parametrize(("size", "model"), [(1000, "initial-exec"), (8192, "global-dynamic")])
def test_small_or_dynamic_tls_is_healthy(env, size, model):
    assert env.loads(module_with_tls(env, size, model)[1])
    assert env.findings() == []


def test_static_tls_beyond_the_reserve_needs_a_preload_or_a_tunable(env):
    library, module = module_with_tls(env, 8192, "initial-exec")
    assert not env.loads(module)
    expect(env.findings(), "static-tls", "8,192 bytes", f"LD_PRELOAD={library}")
    assert env.loads(module, LD_PRELOAD=library)
    assert env.findings(LD_PRELOAD=library) == []
    assert env.findings(GLIBC_TUNABLES="glibc.rtld.optional_static_tls=16384") == []


def test_two_openmp_runtimes_are_a_warning(env):
    for name in ("a", "b"):
        runtime = env.library(f"{name}.libs/libomp-{name}.so", gives("__kmpc_fork_call"))
        module = env.module(f"{name}/m", uses("__kmpc_fork_call"), runtime, runpath(runtime.parent))
        env.package(name, "1", runtime, module)
    expect(env.findings(), "runtime-conflict", "libomp-a", "libomp-b", severity="warning")
    assert env.findings(LD_PRELOAD=runtime) == []


def test_mkl_refuses_its_intel_layer_beside_gnu_openmp(env):
    gomp = env.library("torch/lib/libgomp-a34b3233.so.1")
    flags = ["-Wl,--no-as-needed", gomp, runpath("$ORIGIN")]
    env.library("torch/lib/libtorch_global_deps.so", "", *flags)
    env.module("mkl/_mklinit")
    assert env.findings(MKL_THREADING_LAYER="GNU") == []
    findings = env.findings(MKL_THREADING_LAYER="intel")
    expect(findings, "runtime-conflict", gomp.name, "set MKL_THREADING_LAYER=GNU")


def numpy_code(core):
    texts = f'"numpy.{core}._multiarray_umath", "_ARRAY_API is not PyCapsule object"'
    return f"const char* texts[] = {{{texts}}};" + uses("PyImport_ImportModule")


@pytest.mark.parametrize(("numpy", "core"), [("1.26.4", "core"), ("2.1.0", "_core")])
def test_a_module_for_the_installed_numpy_is_healthy(env, numpy, core):
    env.record("numpy", numpy)
    env.package(
        "frame", "1", env.module("frame/algos", numpy_code(core)), source="import frame.algos"
    )
    assert env.findings() == []


def test_a_module_for_numpy_1_fails_beside_numpy_2(env):
    env.record("numpy", "2.0.0rc1")
    module = env.module("frame/algos", numpy_code("core"))
    env.package("frame", "1", module, source="import frame.algos")
    [finding] = findings = env.findings()
    expect(findings, "module-abi", f"algos{SUFFIX}", "pip install 'numpy<2'")
    assert (finding["distribution"], finding["culprit"]) == ("frame", "numpy")
    env.package("frame", "1", module, source="def fast():\n    import frame.algos")
    expect(env.findings(), "module-abi", severity="warning")


def test_a_library_for_numpy_1_fails_its_module_but_torch_only_warns(env):
    env.record("numpy", "2.1.0")
    library = env.library("frame/libcore.so", numpy_code("core"))
    flags = ["-Wl,--no-as-needed", library, runpath("$ORIGIN")]
    env.package(
        "frame", "1", library, env.module("frame/lib", "", *flags), source="import frame.lib"
    )
    expect(env.findings(), "module-abi", "libcore.so")
    shutil.rmtree(env.site / "frame")
    shutil.rmtree(env.site / "frame-1.dist-info")
    env.torch(env.library("torch/lib/libtorch_python.so", numpy_code("core")))
    expect(env.findings(), "module-abi", "libtorch_python.so", severity="warning")


def test_a_missing_requirement_is_an_error_only_if_it_is_always_imported(env):
    requires = ["Some_Dep>=1", 'other; extra == "all"', 'old; python_version < "3"']
    env.package("x", "1", requires=requires)
    expect(env.findings(), "unmet-requirement", "pip install 'some-dep>=1'", severity="warning")
    env.package("x", "1", requires=requires, source="from some_dep.api import call")
    expect(env.findings(), "unmet-requirement", "cannot be imported")
    env.package("some_dep", "1.0+local")
    assert env.findings() == []
