"""The built-in MS-AMP and MSCCL recipes, against the real torch 2.1 and nvcc 12.1.

Small repositories of the same shape take the place of the upstream sources.
"""

import shutil
import subprocess

import pytest
from kit import Project
from sources import commit, extension, within

pytestmark = pytest.mark.full

# The rest of the API of NCCL 2.17, all of which fails.
UNUSED = """AllGather Bcast Broadcast CommAbort CommCount CommCuDevice CommDestroy CommFinalize
    CommGetAsyncError CommInitAll CommInitRank CommInitRankConfig CommUserRank GetErrorString
    GetLastError GetVersion GroupEnd GroupStart Recv RedOpCreatePreMulSum RedOpDestroy Reduce
    ReduceScatter Send"""

MSCCL = {
    "Makefile": "src.%:\n\t$(MAKE) -C src $* BUILDDIR=$(abspath build)\n",
    "src/Makefile": """CUDA_HOME ?= /usr/local/cuda
build:
\tmkdir -p $(BUILDDIR)/lib $(BUILDDIR)/include
\tcp nccl.h $(BUILDDIR)/include
\t$(CUDA_HOME)/bin/nvcc -ccbin $(CXX) $(NVCC_GENCODE) -Xcompiler -fPIC -c nccl.cu
\t$(CXX) -shared -Wl,--no-as-needed -Wl,-soname,libnccl.so.2 nccl.o -L$(CUDA_HOME)/lib64 \\
\t  -lcudart_static -lpthread -lrt -ldl -o $(BUILDDIR)/lib/libnccl.so.2.17.1
\tln -s libnccl.so.2.17.1 $(BUILDDIR)/lib/libnccl.so.2
""",
    "src/nccl.h": """#include <cuda_fp8.h>
enum { ncclUint8 = 1, ncclFp8E4M3 = 10 };
extern "C" int ncclAllReduce(const void*, void*, size_t, int type, int, void*, void*);
extern "C" int ncclGetUniqueId(char* id);
""",
    "src/nccl.cu": """#include <cstring>
#include "nccl.h"
__global__ void widen(const __nv_fp8_e4m3* in, float* out) { *out = float(*in); }
int ncclAllReduce(const void*, void*, size_t, int type, int, void*, void*) { return type; }
int ncclGetUniqueId(char* id) { std::strcpy(id, "fork"); return 0; }
"""
    + "".join(f'extern "C" int nccl{name}() {{ return 3; }}\n' for name in UNUSED.split()),
}

DIST_OP = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.10)
project(msamp_dist LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)
find_path(NCCL_INCLUDE nccl.h HINTS ${NCCL_ROOT_DIR}/include REQUIRED)
find_library(NCCL_LIBRARY nccl HINTS ${NCCL_ROOT_DIR}/lib REQUIRED)
add_library(msamp_dist SHARED dist.cpp)
target_include_directories(msamp_dist PRIVATE ${NCCL_INCLUDE} ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(msamp_dist PRIVATE dl)
""",
    "dist.cpp": """#include <dlfcn.h>
#include <nccl.h>
#include <cstring>
#define NEXT(name) reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name))
static bool fp8;
extern "C" void enable_fp8_e4m3() { fp8 = true; }
int ncclAllReduce(const void* in, void* out, size_t n, int type, int op, void* comm, void* stream) {
  return NEXT(ncclAllReduce)(in, out, n, fp8 ? ncclFp8E4M3 : type, op, comm, stream);
}
int ncclGetUniqueId(char* id) {
  const int status = NEXT(ncclGetUniqueId)(id);
  std::strcat(id, " through the shim");
  return status;
}
""",
    "__init__.py": "",
    "dist_op.py": "import ctypes, os\nlib = ctypes.CDLL('/usr/local/lib/libmsamp_dist.so')\n",
}


def setup_script(name, version, modules="[]", imports=""):
    return (
        f"from setuptools import *\n{imports}\nsetup(name={name!r}, version={version!r}, "
        f"packages=find_packages(), ext_modules={modules})\n"
    )


def cuda_extension(name):
    prelude = "#include <ATen/ops/ones.h>\n#include <ATen/core/Tensor.h>"
    modules = (
        f"[CUDAExtension({name!r}, ['a.cpp', 'b.cu'])], cmdclass={{'build_ext': BuildExtension}}"
    )
    return {
        "setup.py": setup_script(name, "0.0.1", modules, "from torch.utils.cpp_extension import *"),
        "a.cpp": extension(name, "at::ones({6, 7}).sum().item<long>()", prelude),
        "b.cu": "__global__ void step(float* weight) { *weight -= 1; }\n",
    }


def stand_in(name, version, module, library=None):
    """With no more than its recipe requires; its real source would take hours."""
    modules = (
        f"[Extension({module!r}, ['a.c'], extra_link_args=['-Wl,-soname,{library or module}'])]"
    )
    return {
        "setup.py": setup_script(name, version, modules),
        "a.c": extension(module),
        f"{name.replace('-', '_')}/__init__.py": "",
    }


SOURCES = {
    "msccl": MSCCL,
    "msamp": {
        "setup.py": setup_script("msamp", "0.4.0"),
        "msamp/__init__.py": "",
        "msamp/operators/__init__.py": "",
        **within("msamp/operators/dist_op", DIST_OP),
        **within("msamp/operators/arithmetic", cuda_extension("msamp_arithmetic")),
        **within("msamp/optim", cuda_extension("msamp_adamw")),
    },
    "flash-attn": stand_in("flash-attn", "2.3.3", "flash_attn_2_cuda"),
    "transformer-engine": stand_in(
        "transformer-engine", "1.1", "transformer_engine_extensions", "libtransformer_engine.so"
    ),
}


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    words = ["create", "--profile", "msamp-sm89"]
    for name, files in SOURCES.items():
        folder = tmp_path_factory.mktemp(name)
        commit(folder, files)
        words += ["--source", f"{name}={folder}"]
    return words


@pytest.fixture(scope="module")
def moved(real_project, arguments):
    """Made under the host's wrong settings, and then moved."""
    project = real_project("msamp")
    project.envctl(*arguments, CC="/bin/false", CUDA_HOME="/absent", TORCH_CUDA_ARCH_LIST="3.5")
    return Project(shutil.move(project.folder, f"{project.folder} moved"), **project.variables)


def test_torch_calls_the_fork_through_the_shim(moved):
    code = "import torch; print(torch.cuda.nccl.unique_id().split(bytes(1))[0].decode())"
    assert moved.python(code) == "fork through the shim"
    assert moved.python("import torch; print(torch.__version__)").startswith("2.1.2")
    moved.envctl("check")


def test_the_shim_swaps_the_type_and_host_programs_do_not_get_it(moved):
    code = """if True:
        import ctypes, subprocess
        from msamp.operators.dist_op.dist_op import lib
        reduce = lambda: ctypes.CDLL(None).ncclAllReduce(0, 0, 0, 1, 0, 0, 0)
        before = reduce()
        lib.enable_fp8_e4m3()
        in_child = subprocess.getoutput("grep -c -e msamp_dist -e libnccl /proc/self/maps")
        print(before, reduce(), in_child)
    """
    assert moved.python(code) == "1 10 0"


def test_extensions_in_sub_folders_use_torch_and_are_for_the_target(moved):
    code = "import torch, msamp_adamw as a, msamp_arithmetic as b; print(a.answer(), b.answer())"
    assert moved.python(code) == "42 42"
    for pattern in ("msamp_adamw*.so", "nvidia/nccl/lib/libnccl.so.2", "../../libmsamp_dist.so"):
        (path,) = next(moved.generation().glob("lib/python*/site-packages")).glob(pattern)
        assert b"/tmp/" not in path.read_bytes()
        assert moved.variables["ENVCTL_CACHE"].encode() not in path.read_bytes()
        assert "/nonexistent" not in subprocess.check_output(["readelf", "-d", path], text=True)
    report = moved.envctl("check", "--gpu", "sm_80", "--json", status=1).stdout
    assert "(msccl 2.17.1) has no kernels for sm_80, only for sm_89" in report
    assert "(msamp 0.4.0) has no kernels for sm_80, only for sm_89" in report


def test_a_second_project_compiles_nothing(moved, real_project, arguments):
    assert "Building" not in real_project("again").envctl(*arguments).stderr
