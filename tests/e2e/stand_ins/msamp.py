"""MS-AMP 0.4: a pure wheel, a shim over NCCL, and two extensions with their own setup scripts."""

from sources import within

from .parts import includes, torch_module

# Its name is not the recipe's, and its subpackages get into the wheel only through MANIFEST.in.
PROJECT = """[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "MS-AMP"
dynamic = ["version"]
dependencies = [
  "torch",
  "transformer-engine@git+https://example.org/TransformerEngine.git@v1.1#egg=transformer-engine",
  "flash-attn==2.3.3",
  "colorlog>=6.7.0",
  "deepspeed==0.13.1",
  "mpi4py",
]

[tool.setuptools]
packages = ["msamp"]
dynamic = { version = { attr = "msamp.__version__" } }
"""

# Only DeepSpeed imports mpi4py, and only when it starts without a launcher.
PACKAGE = """import colorlog, numpy, torch
import msamp_adamw
import transformer_engine.pytorch
import transformer_engine_extensions
from deepspeed.ops.adam import FusedAdam
from msamp.operators.dist_op import DistOp

__version__ = "0.4.0"
"""

DIST_OP = {
    # It uses CMake's old CUDA module. NCCL must be found, yet nccl.h is taken from the toolkit.
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.10)
project(msamp_dist LANGUAGES CXX CUDA)
set(CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})
find_package(CUDA REQUIRED)
find_package(NCCL REQUIRED)
add_library(msamp_dist SHARED dist.cpp)
target_include_directories(msamp_dist PRIVATE ${CUDA_INCLUDE_DIRS})
target_link_libraries(msamp_dist PRIVATE ${CUDA_LIBRARIES})
""",
    # PATHS come after the host's folders.
    "FindNCCL.cmake": """find_path(NCCL_INCLUDE_DIR nccl.h PATHS ${NCCL_ROOT_DIR}/include REQUIRED)
find_library(NCCL_LIBRARY nccl PATHS ${NCCL_ROOT_DIR} PATH_SUFFIXES lib lib64 REQUIRED)
set(NCCL_FOUND TRUE)
""",
    "dist.cpp": includes("cuda.h cuda_runtime.h cuda_bf16.h dlfcn.h execinfo.h nccl.h nccl_net.h")
    + """#include <cstring>
#define NEXT(name) reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name))
static int swapped;
extern "C" void enable_fp8_e4m3() { swapped = ncclFp8E4M3; }
extern "C" void enable_fp8_e5m2() { swapped = ncclFp8E5M2; }
extern "C" void disable_fp8() { swapped = 0; }
int ncclAllReduce(const void* in, void* out, size_t n, int type, int op, void* comm, void* stream) {
  return NEXT(ncclAllReduce)(in, out, n, swapped ? swapped : type, op, comm, stream);
}
int ncclGetUniqueId(char* id) {
  const int status = NEXT(ncclGetUniqueId)(id);
  std::strcat(id, " through the shim");
  return status;
}
""",
    "__init__.py": "from .dist_op import DistOp\n",
    "dist_op.py": """import ctypes, os

class DistOp:
    lib_path = '/usr/local/lib/libmsamp_dist.so'

os.stat(DistOp.lib_path)
lib = DistOp.lib = ctypes.CDLL(DistOp.lib_path)
""",
}

HEADERS = "c10/cuda/CUDAGuard.h cublasLt.h cublas_v2.h cuda_bf16.h cuda_fp16.h cuda_fp8.h"
KERNEL = "__global__ void narrow(float value, __nv_fp8_e4m3* out) { *out = __nv_fp8_e4m3(value); }"
ARITHMETIC_FLAGS = """-U__CUDA_NO_HALF_CONVERSIONS__ -U__CUDA_NO_BFLOAT16_CONVERSIONS__
    --expt-relaxed-constexpr --expt-extended-lambda --use_fast_math"""


def cuda_extension(name, up, flags=""):
    """It reaches `up` out of its own folder for a header."""
    return {
        "setup.py": f"""from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

flags = {{"cxx": ["-O3", "-fopenmp"], "nvcc": {["-O3", *flags.split()]}}}
module = CUDAExtension({name!r}, ["module.cu"], extra_compile_args=flags)
commands = {{"build_ext": BuildExtension}}
setup(name={name!r}, version="0.0.1", ext_modules=[module], cmdclass=commands)
""",
        "__init__.py": "",
        "module.cu": torch_module(body=f'#include "{up}/common/include/common.h"\n{KERNEL}'),
    }


MSAMP = {
    "pyproject.toml": PROJECT,
    "setup.py": "import setuptools\nsetuptools.setup()\n",
    "MANIFEST.in": "recursive-include msamp *.py\n",
    "msamp/__init__.py": PACKAGE,
    "msamp/common/include/common.h": includes(HEADERS),
    **within("msamp/operators/dist_op", DIST_OP),
    **within(
        "msamp/operators/arithmetic", cuda_extension("msamp_arithmetic", "../..", ARITHMETIC_FLAGS)
    ),
    **within("msamp/optim", cuda_extension("msamp_adamw", "..")),
}
