"""What steers a build: the project's variables, and the switches that ask for GPU kernels."""

import shutil

import pytest
from sources import add_recipe, extension, project_files, write_tree

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="the host has no CUDA toolkit")


def variables_of(project, name):
    return eval(project.python(f"from {name}.built import *; print(VARIABLES)"))


def test_the_project_sets_variables_for_one_build_and_a_change_builds_again(site):
    add_recipe(site, "made", project_files("made"), 'variables = { MODE = "recipe", KEPT = "1" }')
    add_recipe(site, "other", project_files("other"))
    project = site.create("made", "other")
    file = project.folder / "envctl.toml"
    plain = file.read_text()

    file.write_text(plain + '\n[build.Made]\nvariables = { MODE = "mine {version}", N = 4 }\n')
    assert "not made for `build made MODE" in project.envctl("create", "--locked", status=1).stderr
    said = project.envctl("create").stderr
    assert "Building made" in said and "Building other" not in said
    seen = variables_of(project, "made")
    assert (seen["MODE"], seen["N"], seen["KEPT"]) == ("mine 1.0", "4", "1")
    assert "MODE" not in variables_of(project, "other")
    shutil.rmtree(project.prefix)
    project.envctl("create", "--locked", ENVCTL_CACHE=site.root / "empty")
    assert variables_of(project, "made")["N"] == "4"

    file.write_text(plain + '\n[build.mad]\nvariables = { MODE = "typo" }\n')
    assert "did you mean `made`" in project.envctl("create").stderr
    assert variables_of(project, "made")["MODE"] == "recipe"


def cuda_package(site, condition, settings=""):
    """Creates a project with a source that compiles its kernel only if `condition` holds."""
    site.add_wheel("ninja", "99")
    cuda = """def _lazy_init(): raise RuntimeError("Found no NVIDIA driver")
def is_available(): return False
get_device_capability = get_device_properties = is_bf16_supported = mem_get_info = _lazy_init
"""
    files = {"torch/__init__.py": "from . import cuda\n", "torch/cuda.py": cuda}
    site.add_wheel("framework", "1.0", files=files)
    script = f"""import os, subprocess, torch
if {condition}:
    flags = ["-shared", "-Xcompiler=-fPIC", "-arch=sm_80"]
    subprocess.check_call(["nvcc", *flags, "csrc/kernel.cu", "-o", "libkernel.so"])
"""
    files = {
        **project_files("ops", code="import setup"),
        "setup.py": script,
        "csrc/kernel.cu": "__global__ void kernel() {}",
        "host.c": extension("host"),
    }
    project = site.project()
    write_tree(project.folder / "ops", files)
    write_tree(project.folder, {"envctl.toml": settings})
    wanted = ["--offline", "--gpu", "sm_80", "framework", "cuda-compiler", "./ops"]
    return project, project.envctl(*site.create_arguments(*wanted), status=None)


def has_kernels(project):
    return bool(list(project.prefix.glob("**/libkernel.so")))


@needs_nvcc
@pytest.mark.parametrize(
    "condition",
    [
        "os.getenv('FORCE_CUDA') == '1'",
        "torch.cuda.is_available() and torch.cuda.get_device_capability() == (8, 0)",
        "torch.cuda.is_available() and torch.cuda.is_bf16_supported()",
        # These two go on to use the GPU that they are shown.
        "torch.cuda.is_available() and torch.cuda.mem_get_info() or os.getenv('FORCE_CUDA')",
        "not torch.cuda.is_available() or torch.cuda.get_device_properties(0).total_memory",
    ],
)
def test_a_script_that_looks_for_a_gpu_compiles_its_kernels(site, condition):
    project, result = cuda_package(site, condition)
    assert result.returncode == 0 and has_kernels(project), result.stderr


@needs_nvcc
def test_a_silent_cpu_build_is_refused_with_both_ways_out(site):
    own_switch = "os.getenv('OPS_GPU')"
    project, result = cuda_package(site, own_switch)
    assert result.returncode == 1 and not project.prefix.exists()
    assert "made no GPU code" in result.stderr and "`[build.ops]`" in result.stderr

    project, _ = cuda_package(site, own_switch, '[build.ops]\nvariables = { OPS_GPU = "1" }\n')
    assert has_kernels(project)
    shutil.rmtree(project.prefix)
    project, result = cuda_package(site, "os.getenv('FORCE_CUDA')", "[build.ops]\ncuda = false\n")
    assert result.returncode == 0 and not has_kernels(project)


CRATE = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'


@pytest.mark.full
def test_a_source_in_rust_gets_its_compiler_and_its_crates(real_project):
    project = real_project("rust")
    registry = write_tree(
        project.folder / "registry",
        {
            "answer/Cargo.toml": CRATE.format("answer"),
            "answer/src/lib.rs": "pub fn get() -> u8 { 42 }",
            "answer/.cargo-checksum.json": f'{{"files": {{}}, "package": "{"0" * 64}"}}',
        },
    )
    replacement = (
        f'[source.crates-io]\nreplace-with = "site"\n[source.site]\ndirectory = "{registry}"\n'
    )
    home = write_tree(project.folder / "cargo", {"config.toml": replacement})
    write_tree(
        project.folder / "oxide",
        {
            "pyproject.toml": '[build-system]\nrequires = ["maturin"]\nbuild-backend = "maturin"\n'
            '[project]\nname = "oxide"\nversion = "1.0.0"\n[tool.maturin]\nbindings = "bin"\n',
            "Cargo.toml": CRATE.format("oxide") + '[dependencies]\nanswer = "1"\n',
            "src/main.rs": 'fn main() { println!("{}", answer::get()) }',
        },
    )
    project.envctl("create", "./oxide", CARGO_HOME=home)
    assert project.envctl("run", "oxide").stdout == "42\n"
    assert not (project.generation() / "bin/cargo").exists()
