"""Real environments, moved to awkward places and run on hostile hosts."""

import shutil
import subprocess

import pytest
from kit import EXAMPLE, losses, make_wheel

TRAIN = ["--standalone", "--nproc-per-node", "2", EXAMPLE]

RELOCATED = """
import ctypes.util, curses, multiprocessing, os, ssl, sys, sysconfig, zoneinfo
assert ssl.create_default_context().cert_store_stats()["x509_ca"] > 50
assert ssl.get_default_verify_paths().cafile.startswith(sys.prefix)
assert zoneinfo.TZPATH[0].startswith(sys.prefix) and zoneinfo.ZoneInfo("Asia/Tokyo")
assert sysconfig.get_config_var("LIBDIR") == sys.prefix + "/lib"
assert "/nonexistent" not in str(sysconfig.get_config_vars())
assert ctypes.CDLL(ctypes.util.find_library("torch_cpu"))
curses.setupterm("xterm+pcc1", 1)
with multiprocessing.get_context("spawn").Pool(1) as pool:
    assert pool.apply(eval, ["__import__('sys').executable"]) == sys.executable
print(sys.prefix)
"""

JIT = """
import torch
from torch.utils import cpp_extension
open("add.cpp", "w").write('''#include <ATen/core/Tensor.h>
#include <torch/library.h>
TORCH_LIBRARY(demo, m) { m.def("twice", [](at::Tensor x) { return x.add(x); }); }''')
cpp_extension.load("demo", ["add.cpp"], is_python_module=False)
print(torch.ops.demo.twice(torch.ones(1)).item())
print(torch.compile(lambda x: (x + 1).sum())(torch.ones(64)).item())
"""

CUDA_JIT = """
import ctypes, torch
from torch.utils import cpp_extension
open("rand.cu", "w").write('''#include <cublas_v2.h>
#include <cudnn.h>
#include <curand.h>
#include <nccl.h>
__global__ void kernel(float* x) { *x = 1; }
extern "C" int version() { int v = 0; curandGetVersion(&v); return v; }''')
cpp_extension.load("rand", ["rand.cu"], extra_ldflags=["-lcurand"], is_python_module=False,
                   build_directory=".")
print(ctypes.CDLL("./rand.so").version(), ctypes.CDLL("libnvrtc.so") is not None)
"""


def assert_trains(result):
    first, *_, last = losses(result.stdout)
    assert last < first / 2


@pytest.fixture(scope="module")
def copy(cpu, tmp_path_factory):
    folder = tmp_path_factory.mktemp("copy")
    place = folder / ("x" * 150) / ("a b:c" + "y" * 150)
    place.parent.mkdir()
    subprocess.run(["cp", "-r", cpu.prefix, place], check=True)
    yield place
    shutil.rmtree(folder)


@pytest.mark.real
def test_there_is_no_symlink_and_no_mention_of_the_prefix(cpu):
    assert cpu.execute("find", cpu.prefix, "-type", "l").stdout == ""
    assert cpu.execute("grep", "-rlF", cpu.prefix, cpu.prefix, status=1).stdout == ""


@pytest.mark.real
def test_a_copy_trains_and_finds_its_own_data(cpu, copy):
    assert cpu.execute("env", "-i", copy / "bin/python", "-c", RELOCATED).stdout == f"{copy}/g1\n"
    assert_trains(cpu.execute("env", "-i", copy / "bin/torchrun", *TRAIN))


@pytest.mark.real
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_copy_opens_nothing_under_the_old_path(cpu, copy, tmp_path):
    trace = ["strace", "-f", "-e", "trace=%file", "-o", tmp_path / "trace"]
    cpu.execute(*trace, "env", "-i", copy / "bin/python", "-c", "import torch" + RELOCATED)
    calls = (tmp_path / "trace").read_text()
    assert "libtorch_cpu.so" in calls
    assert str(cpu.prefix) not in calls


@pytest.mark.real
def test_training_survives_a_hostile_host(cpu, tmp_path):
    wrong = tmp_path / "wrong"
    wrong.mkdir()
    for name in ("libz.so.1", "libstdc++.so.6", "libgomp.so.1", "libtorch_cpu.so", "libssl.so.3"):
        command = ["gcc", "-shared", "-xc", "-", f"-Wl,-soname,{name}", "-o", wrong / name]
        subprocess.run(command, input=b"", check=True)
    python = cpu.python("import sys; print('python%d.%d' % sys.version_info[:2])")
    for home in (".local", "module"):
        numpy = tmp_path / home / "lib" / python / "site-packages/numpy"
        numpy.mkdir(parents=True)
        (numpy / "__init__.py").write_text("raise SystemExit('the wrong numpy')")
    hostile = {
        "HOME": tmp_path,
        "LD_LIBRARY_PATH": wrong,
        "LD_PRELOAD": f"{wrong}/libstdc++.so.6:{wrong}/libgomp.so.1",
        "PYTHONPATH": numpy.parent,
    }
    assert_trains(cpu.envctl("run", "torchrun", *TRAIN, **hostile))
    lines = cpu.python("import numpy, os; os.system('env')", **hostile).splitlines()
    assert [line for line in lines if line.startswith("LD_")] == [f"LD_LIBRARY_PATH={wrong}"]


@pytest.mark.real
@pytest.mark.parametrize("option", ["--symlinks", "--copies"])
def test_a_venv_sees_torch_and_has_a_pip_of_its_own(cpu, tmp_path, option):
    venv = tmp_path / "venv"
    arguments = [option, "--system-site-packages", "--without-pip", venv]
    cpu.execute(cpu.prefix / "bin/python", "-m", "venv", *arguments)
    cpu.execute(venv / "bin/python", "-m", "pip", "install", make_wheel(tmp_path, "extra", "1"))
    code = "import extra, numpy, ssl, sys; print(sys.prefix, ssl.get_default_verify_paths().cafile)"
    output = cpu.execute("env", "-i", venv / "bin/python", "-c", code).stdout
    assert output == f"{venv} {cpu.generation()}/ssl/cert.pem\n"
    cpu.python("import extra", status=1)


@pytest.mark.full
def test_jit_builds_work_after_a_move(real_project):
    project = real_project("jit")
    project.envctl("create", "--profile", "cpu", "cxx-compiler")
    moved = project.prefix.rename(project.folder / "moved")
    output = project.execute("env", "-i", "CXX=/bin/false", moved / "bin/python", "-c", JIT).stdout
    assert output.split() == ["2.0", "128.0"]


@pytest.mark.full
def test_the_toolkit_is_whole_after_a_move(real_project):
    project = real_project("nvcc")
    project.envctl("create", "--gpu", "sm_89", "torch==2.7.0", "numpy", "cuda-compiler")
    moved = project.prefix.rename(project.folder / "moved")
    variables = ["CUDA_HOME=/usr/local/cuda", "TORCH_CUDA_ARCH_LIST=8.9"]
    output = project.execute("env", "-i", *variables, moved / "bin/python", "-c", CUDA_JIT).stdout
    assert output.split() == ["10307", "True"]
