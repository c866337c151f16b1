"""TransformerEngine 1.1: setup.py runs CMake for a core library, then builds a torch extension.

`transformer_engine_extensions.answer()` is 42 if the core can compile a kernel with NVRTC.
"""

from sources import within

from .parts import KERNEL, includes, torch_module

# A flag that names a GPU makes torch ignore TORCH_CUDA_ARCH_LIST.
SETUP = """import os, subprocess, tempfile
from pathlib import Path

import cmake
from setuptools import find_packages, setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

ROOT = Path(__file__).resolve().parent
CMAKE = Path(cmake.__file__).resolve().parent / "data/bin/cmake"
assert os.environ["NVTE_FRAMEWORK"] == "pytorch"
subprocess.check_call([os.environ["CUDA_HOME"] + "/bin/nvcc", "-V"])

version = "1.1.0"
if os.environ.get("NVTE_NO_LOCAL_VERSION", "0") == "0":
    failed, commit = subprocess.getstatusoutput("git rev-parse --short HEAD")
    version += "" if failed else "+" + commit

class Build(BuildExtension):
    def run(self):
        with tempfile.TemporaryDirectory() as folder:
            configure = ["-S", ROOT / "transformer_engine", "-B", folder, "-GNinja"]
            configure += ["-DCMAKE_BUILD_TYPE=Release"]
            configure += ["-DCMAKE_INSTALL_PREFIX=" + os.path.realpath(self.build_lib)]
            for words in (configure, ["--build", folder], ["--install", folder]):
                subprocess.check_call([CMAKE, *words], cwd=folder)
        super().run()

nvcc_flags = ["-O3", "--threads", "4", "--use_fast_math"]
nvcc_flags += ["--expt-relaxed-constexpr", "--expt-extended-lambda"]
for kind in ("HALF", "BFLOAT16", "BFLOAT162"):
    nvcc_flags += [f"-U__CUDA_NO_{kind}_OPERATORS__", f"-U__CUDA_NO_{kind}_CONVERSIONS__"]
for gpu in (70, 80, 90):
    nvcc_flags += ["-gencode", f"arch=compute_{gpu},code=sm_{gpu}"]

binding = CUDAExtension(
    "transformer_engine_extensions",
    [str(ROOT / "transformer_engine/pytorch/csrc/common.cu")],
    extra_compile_args={"nvcc": nvcc_flags, "cxx": ["-O3"]},
)
setup(
    name="transformer_engine",
    version=version,
    packages=find_packages(),
    install_requires=["pydantic", "torch", "flash-attn>=1.0.6,<=2.3.3,!=2.0.9,!=2.1.0"],
    ext_modules=[binding],
    cmdclass={"build_ext": Build},
)
"""

# GPUs that are named before project() beat CUDAARCHS.
TOP = """cmake_minimum_required(VERSION 3.18)
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 70 80 89 90)
endif()
project(transformer_engine LANGUAGES CUDA CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
string(APPEND CMAKE_CUDA_FLAGS " --threads 4 --expt-relaxed-constexpr -O3")
set(CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR}/cmake)
find_package(CUDAToolkit REQUIRED cublas nvToolsExt)
find_package(CUDNN REQUIRED cudnn)
find_package(Python COMPONENTS Interpreter Development REQUIRED)
add_subdirectory(common)
"""

FIND_CUDNN = """set(where HINTS $ENV{CUDNN_PATH} ${CUDAToolkit_LIBRARY_DIR})
find_path(CUDNN_INCLUDE_DIR cudnn.h ${where} PATH_SUFFIXES include REQUIRED)
foreach(part "" _adv_infer _adv_train _cnn_infer _cnn_train _ops_infer _ops_train)
  find_library(cudnn${part}_FILE cudnn${part} ${where} PATH_SUFFIXES lib64 lib REQUIRED)
  add_library(CUDNN::cudnn${part} UNKNOWN IMPORTED)
  set_target_properties(CUDNN::cudnn${part} PROPERTIES
    IMPORTED_LOCATION ${cudnn${part}_FILE} INTERFACE_INCLUDE_DIRECTORIES ${CUDNN_INCLUDE_DIR})
endforeach()
set(CUDNN_FOUND TRUE)
"""

RTC = """extern "C" long nvte_answer() {
  nvtxMarkA("answer");
  if (cublasLtGetVersion() == 0 || cudnnGetVersion() == 0) return -1;
  std::string option;
  const char* roots[] = {getenv("NVTE_CUDA_INCLUDE_DIR"), getenv("CUDA_HOME"), BUILT_WITH};
  for (const char* root : roots) {
    for (const char* below : {"", "/include"}) {
      if (!root || !option.empty()) continue;
      const std::string folder = std::string(root) + below;
      if (std::filesystem::exists(folder + "/cuda_runtime.h")) option = "-I" + folder;
    }
  }
  if (option.empty()) return -2;
  nvrtcProgram program;
  const char* code = "#include <cuda_fp8.h>\\n__global__ void copy(__nv_fp8_e4m3* at) {}";
  nvrtcCreateProgram(&program, code, "copy.cu", 0, nullptr, nullptr);
  const char* options[] = {option.c_str(), "--std=c++17", "--gpu-architecture=sm_89"};
  const nvrtcResult result = nvrtcCompileProgram(program, 3, options);
  nvrtcDestroyProgram(&program);
  return result == NVRTC_SUCCESS ? 42 : result;
}
"""

COMMON = {
    # It links to the driver and calls nothing there, so only --as-needed lets it load without one.
    "CMakeLists.txt": """add_library(transformer_engine SHARED kernels.cu rtc.cpp)
list(GET CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES 0 headers)
target_compile_definitions(transformer_engine PRIVATE BUILT_WITH="${headers}")
target_include_directories(transformer_engine PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES}
  ${CMAKE_SOURCE_DIR}/../3rdparty/cudnn-frontend/include)
target_link_libraries(transformer_engine PUBLIC
  CUDA::cublas CUDA::cuda_driver CUDA::cudart CUDA::nvrtc CUDA::nvToolsExt CUDNN::cudnn)
install(TARGETS transformer_engine DESTINATION .)
""",
    "kernels.cu": includes("cublasLt.h cublas_v2.h cuda.h cuda_bf16.h cuda_fp16.h cuda_fp8.h")
    + includes("cuda_profiler_api.h cudnn_frontend.h")
    + KERNEL,
    "rtc.cpp": includes("cublasLt.h cuda.h cudnn.h nvToolsExt.h nvrtc.h cstdlib filesystem string")
    + RTC,
    # It cuts pip's answer at every colon.
    "__init__.py": """import ctypes, os, subprocess, sys

def get_te_path():
    shown = subprocess.check_output([sys.executable, "-m", "pip", "show", "transformer_engine"])
    return shown.decode().partition("\\nLocation:")[2].splitlines()[0].split(":")[0].strip()

dll_path = get_te_path()
core = ctypes.CDLL(os.path.join(dll_path, "libtransformer_engine.so"), ctypes.RTLD_GLOBAL)
""",
    "recipe.py": """from pydantic.dataclasses import dataclass

@dataclass()
class DelayedScaling:
    margin: int = 0
""",
}

PYTORCH = {
    "__init__.py": """import os
from importlib.metadata import version

import torch
import transformer_engine_extensions
from flash_attn.flash_attn_interface import flash_attn_varlen_func
from flash_attn_2_cuda import varlen_bwd
from pkg_resources import packaging
from torch.onnx import register_custom_op_symbolic, symbolic_helper
from transformer_engine.common.recipe import DelayedScaling

assert packaging.version.Version(version("flash-attn")).major == 2
register_custom_op_symbolic("tex_ts::same", lambda graph, value: value, 15)
if os.environ.get("NVTE_TORCH_COMPILE", "1") != "0":
    double = torch.compile(lambda tensor: tensor * 2)
""",
    # It is not linked to the core, whose symbols it gets through RTLD_GLOBAL.
    "csrc/common.cu": torch_module(
        """ATen/cuda/CUDAContext.h ATen/cuda/CUDAGraphsUtils.cuh ATen/cudnn/Handle.h
        cublasLt.h cuda.h cuda_bf16.h cudnn.h""",
        KERNEL + 'extern "C" long nvte_answer();',
        "nvte_answer()",
    ),
}

TRANSFORMER_ENGINE = {
    "setup.py": SETUP,
    # A submodule in the real one. The second header went with cuDNN 9.
    "3rdparty/cudnn-frontend/include/cudnn_frontend.h": includes("cudnn.h cudnn_cnn_infer.h"),
    # So a plain `import transformer_engine` proves little.
    "transformer_engine/__init__.py": """from . import common
try:
    from . import pytorch
except ImportError:
    pass
""",
    "transformer_engine/CMakeLists.txt": TOP,
    "transformer_engine/cmake/FindCUDNN.cmake": FIND_CUDNN,
    **within("transformer_engine/common", COMMON),
    **within("transformer_engine/pytorch", PYTORCH),
}
