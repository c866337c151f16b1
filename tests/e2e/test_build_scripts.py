"""Running builds side by side and from a cache changes no result, however a script is written."""

import shutil

import pytest
from sources import extension, write_tree

SETUP = """import multiprocessing.pool, os
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

class Build(build_ext):
    def build_extensions(self):
        {}
        super().build_extensions()

a = Extension("a", ["a.c", "help.c"], include_dirs=["site", "usual"])
b = Extension("b", ["b.c"])
setup(name="two", version="1", ext_modules=[a, b], cmdclass=dict(build_ext=Build))
"""
THREADS = (
    "one, pool = self.compiler.compile, multiprocessing.pool.ThreadPool(2);"
    "self.compiler.compile = lambda all, **k: sum(pool.map(lambda s: one([s], **k), all), [])"
)
ANSWERS = "import a, b; print(a.answer(), b.answer())"


def create(site, code="pass", more=None, *specs):
    files = {
        "setup.py": SETUP.format(code),
        "usual/config.h": "#define VALUE 1",
        "help.c": "int help(void) { return 7; }",
        "a.c": extension("a", "VALUE", '#include "config.h"'),
        "b.c": extension("b"),
    }
    site.add_wheel("ninja", "99")
    project = site.project()
    project.variables["ENVCTL_JOBS"] = "2"
    write_tree(project.folder / "two", {**files, **(more or {})})
    return project, project.envctl(*site.create_arguments("--offline", "./two", *specs)).stderr


def test_a_script_with_threads_of_its_own_does_not_hang(site):
    assert create(site, THREADS)[0].python(ANSWERS) == "1 42"


def test_an_extension_may_link_anothers_object_file(site):
    code = 'self.extensions[1].extra_objects = [self.build_temp + "/help.o"]'
    project, _ = create(site, code, {"b.c": extension("b", "help()", "int help(void);")})
    assert project.python(ANSWERS) == "1 7"


def test_a_new_header_earlier_on_the_path_is_noticed(site):
    project, _ = create(site)
    write_tree(project.folder / "two", {"site/config.h": "#define VALUE 2"})
    project.envctl("create", "--offline")
    assert project.python(ANSWERS) == "2 42"


@pytest.mark.skipif(not shutil.which("nvcc"), reason="the host has no CUDA toolkit")
def test_an_edit_that_only_one_of_nvccs_passes_sees_is_noticed(site):
    code = (
        'os.system("$PYTORCH_NVCC -c -Xcompiler=-fPIC k.cu -o k.o");'
        'self.extensions[1].extra_objects = ["k.o"]'
    )
    kernel = '#ifndef __CUDA_ARCH__\nextern "C" int host() {{ return {}; }}\n#endif\n'
    module = extension("b", "host()", "int host(void);")
    code += '; self.extensions[1].extra_link_args = ["-L" + os.environ["CUDA_HOME"] + "/lib64"]'
    code += '; self.extensions[1].libraries = ["cudart_static", "stdc++"]'
    files = {"k.cu": kernel.format(5), "b.c": module}
    project, _ = create(site, code, files, "cuda-compiler", "--gpu", "sm_80")
    write_tree(project.folder / "two", {"k.cu": kernel.format(6)})
    project.envctl("create", "--offline")
    assert project.python(ANSWERS) == "1 6"

    # With the source as it was, another build adds no object to the cache.
    objects = set(site.cache.glob("v1/caches/builds/*/objects/?/?/??????*"))
    with (project.folder / "envctl.toml").open("a") as file:
        file.write('[build.two]\nvariables = { AGAIN = "1" }\n')
    assert "Built two" in project.envctl("create", "--offline").stderr
    assert objects and objects == set(site.cache.glob("v1/caches/builds/*/objects/?/?/??????*"))


def test_a_compiler_that_a_package_records_still_runs(site):
    code = """open(self.build_lib + "/kept.py", "w").write("CC = %r" % os.environ["CC"])"""
    project, _ = create(site, f"os.makedirs(self.build_lib, exist_ok=True); {code}")
    assert project.execute(project.python("import kept; print(kept.CC)"), "-dumpversion").stdout


def test_optional_rust_is_left_out_where_there_is_none(site):
    code = 'os.getenv("WITH_RUST") and os.system("cargo build")'
    project, said = create(site, code, {"rust/Cargo.toml": '[package]\nname = "r"'})
    assert "has Rust code" in said and project.python(ANSWERS) == "1 42"
