"""NVIDIA's apex at two tags, with the modules that the recipes name. Each `answer()` is 42."""

from sources import extension

from .parts import KERNEL, includes, torch_module

# Without its flags it builds as pure Python. A flag that names a GPU makes torch ignore
# TORCH_CUDA_ARCH_LIST, and CUDA 13 has no compute_70.
SETUP = """import os, re, subprocess, sys

import torch
from packaging.version import Version
from setuptools import find_packages, setup
from torch.utils.cpp_extension import CUDA_HOME, BuildExtension, CppExtension, CUDAExtension

def wants(flag):
    given = flag in sys.argv
    sys.argv[:] = [word for word in sys.argv if word != flag]
    return given or READS_VARIABLES and os.environ.get("APEX_" + flag[2:].upper()) == "1"

def cuda(name, flags):
    flags = {"cxx": ["-O3"], "nvcc": ["-O3", "--use_fast_math", *flags]}
    return CUDAExtension(name, [f"csrc/{name}.cu"], extra_compile_args=flags)

banner = subprocess.check_output([CUDA_HOME + "/bin/nvcc", "-V"], text=True)
release = Version(re.search("release ([0-9.]+)", banner)[1])
modules = [CppExtension("apex_C", ["csrc/apex_C.cpp"])] if wants("--cpp_ext") else []
if wants("--cuda_ext"):
    if release != Version(torch.version.cuda):
        raise RuntimeError(f"nvcc is {release}, and torch is for {torch.version.cuda}")
    cc_flag = []
    for gpu in (70, 80, 86, 90):
        cc_flag.append(f"-gencode=arch=compute_{gpu},code=sm_{gpu}")
    halves = ["-U__CUDA_NO_HALF_OPERATORS__", "-U__CUDA_NO_HALF_CONVERSIONS__"]
    modules += [
        cuda("amp_C", ["-lineinfo"]),
        cuda("fused_layer_norm_cuda", ["-maxrregcount=50"]),
        cuda(
            "fused_weight_gradient_mlp_cuda",
            halves + ["--expt-relaxed-constexpr", "--expt-extended-lambda"] + cc_flag,
        ),
    ]
setup(
    name="apex",
    version="0.1",
    packages=find_packages(),
    install_requires=["packaging>20.6"],
    ext_modules=modules,
    cmdclass={"build_ext": BuildExtension} if modules else {},
)
"""

# It is not linked to cuBLAS, whose symbols it gets through torch.
GRADIENT = """int accumulate(const at::Tensor& tensor) {
  int size = 0;
  AT_DISPATCH_FLOATING_TYPES(tensor.%s(), "accumulate", [&] { size = sizeof(scalar_t); });
  cudaStream_t stream;
  return size + cublasGetStream(at::cuda::getCurrentCUDABlasHandle(), &stream);
}
"""


def light_module(name, headers):
    """Without torch's headers, which take a minute for each file."""
    return extension(name, prelude=includes(headers) + KERNEL)


def apex(prelude, type_of):
    return {
        "pyproject.toml": '[build-system]\nrequires = ["setuptools", "wheel"]\n'
        'build-backend = "setuptools.build_meta"\n',
        "setup.py": prelude + SETUP,
        "apex/__init__.py": "import torch\nfrom . import optimizers\n",
        "apex/optimizers/__init__.py": """class FusedAdam:
    def __init__(self, parameters, **settings):
        import amp_C
""",
        "csrc/apex_C.cpp": torch_module("torch/csrc/utils/tensor_flatten.h", body=""),
        "csrc/amp_C.cu": light_module("amp_C", "cuda_runtime.h"),
        "csrc/fused_layer_norm_cuda.cu": light_module(
            "fused_layer_norm_cuda", "cublasLt.h cuda.h cuda_fp16.h cuda_profiler_api.h"
        ),
        "csrc/fused_weight_gradient_mlp_cuda.cu": torch_module(
            "ATen/cuda/CUDAContext.h cublas_v2.h", KERNEL + GRADIENT % type_of
        ),
    }


# The annotation takes Python 3.10.
APEX_25 = apex("READS_VARIABLES: bool | None = True\n", "scalar_type")
APEX_24 = apex("READS_VARIABLES = False\n", "type")
