"""For each torch series of the manifest, the nvcc and gcc that the solver picks must work."""

import re

import pytest
from kit import ROOT
from stand_ins.parts import torch_module

RECORDS = (ROOT / "manifests/packages/pypi/torch.toml").read_text()
SERIES = sorted(set(re.findall(r'^version = "(\d+\.\d+)\.', RECORDS, re.M)))

LOAD = """if True:
    import os, torch.utils.cpp_extension as extension
    os.mkdir("out")
    print(extension.load("probe", ["probe.cu"], build_directory="out").answer())
"""


@pytest.mark.full
@pytest.mark.parametrize("series", SERIES)
def test_a_cu_file_with_torchs_header_compiles_and_loads(real_project, series):
    project = real_project("toolchain")
    wanted = [f"torch=={series}.*", "cuda-compiler"]
    project.envctl("create", "--no-bytecode", "--gpu", "sm_89", *wanted)
    (project.folder / "probe.cu").write_text(torch_module())
    assert project.python(LOAD, TORCH_CUDA_ARCH_LIST="8.9").split()[-1] == "42"


@pytest.mark.real
@pytest.mark.full
def test_cmake_finds_python_and_the_environments_libraries(real_project):
    project = real_project("cmake")
    project.envctl("create", "--no-bytecode", "python==3.11.*", "cxx-compiler", "cmake<4")
    (project.folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(p CXX)\n"
        "find_package(Python COMPONENTS Interpreter Development REQUIRED)\n"
        "find_library(SQLITE sqlite3 REQUIRED)\nmessage(${Python_LIBRARIES} ' ' ${SQLITE})\n"
    )
    configure = ["run", "cmake", "-S", ".", "-G", "Ninja", "-B"]
    assert project.envctl(*configure, "a").stderr.count(str(project.prefix)) == 2
    # A loaded module may have set this for its own libraries.
    (project.folder / "CMakeLists.txt").write_text(
        (project.folder / "CMakeLists.txt").read_text().replace("sqlite3 REQUIRED", "sqlite3")
    )
    assert str(project.prefix) in project.envctl(*configure, "b", CMAKE_LIBRARY_PATH="/x").stderr
