"""MSCCL, the fork of NCCL 2.17. Its makefiles lean on the host's shell tools."""

from sources import within

from .parts import includes

# The rest of the API of NCCL 2.17, all of which fails.
UNUSED = """AllGather Bcast Broadcast CommAbort CommCount CommCuDevice CommDestroy CommFinalize
    CommGetAsyncError CommInitAll CommInitRank CommInitRankConfig CommUserRank GetErrorString
    GetLastError GetVersion GroupEnd GroupStart Recv RedOpCreatePreMulSum RedOpDestroy Reduce
    ReduceScatter Send"""

# On a host without `which` the release is empty, and the FP8 kernels are left out.
SETTINGS = """CUDA_HOME ?= /usr/local/cuda
NVCC = $(CUDA_HOME)/bin/nvcc
NVCC_GENCODE ?= -gencode=arch=compute_50,code=sm_50 -gencode=arch=compute_90,code=compute_90
RELEASE := $(shell which $(NVCC) >/dev/null && $(NVCC) --version | grep release)
CUDA_MAJOR := $(shell echo "$(RELEASE)" | sed 's/.*release //' | cut -d . -f 1)
LIB := $(BUILDDIR)/lib
OBJ := $(BUILDDIR)/obj
INC := $(BUILDDIR)/include
CXXFLAGS += -std=c++11 -O3 -g -fPIC -fvisibility=hidden -I$(INC) -I$(CUDA_HOME)/include
NVCUFLAGS := -ccbin $(CXX) $(NVCC_GENCODE) -std=c++11 -O3 -I$(INC) --expt-extended-lambda \\
  -Xptxas -maxrregcount=96 -Xfatbin -compress-all --compiler-options "-fPIC -fvisibility=hidden"
"""

HOST_RULES = """include ../makefiles/common.mk
HEADERS := $(INC)/nccl.h $(INC)/nccl_net.h
PARTS := $(OBJ)/init.o $(OBJ)/device.a
build: lib staticlib msccl-algorithms
lib: $(LIB)/libnccl.so.2.17.1
staticlib: $(LIB)/libnccl_static.a
msccl-algorithms:
\tmkdir -p $(LIB)/$@
\tcp -r tools/$@/* $(LIB)/$@
$(INC)/%.h: %.h
\tmkdir -p `dirname $@` $(LIB) $(OBJ)
\tinstall -m 644 $< $@
$(OBJ)/init.o: init.cc $(HEADERS)
\t$(CXX) $(CXXFLAGS) -c $< -o $@
$(OBJ)/device.a: $(HEADERS)
\t$(MAKE) -C collectives/device $@
$(LIB)/libnccl.so.2.17.1: $(PARTS)
\t$(CXX) $(CXXFLAGS) -shared -Wl,--no-as-needed -Wl,-soname,libnccl.so.2 -o $@ $^ \\
\t  -L$(CUDA_HOME)/lib64 -lcudart_static -lpthread -lrt -ldl
\tln -sf libnccl.so.2.17.1 $(LIB)/libnccl.so.2
\tln -sf libnccl.so.2 $(LIB)/libnccl.so
$(LIB)/libnccl_static.a: $(PARTS)
\tprintf '%s\\n' "create $@" "addmod $(OBJ)/init.o" "addlib $(OBJ)/device.a" save end | ar -M
"""

# Relocatable device code, which takes nvlink.
DEVICE = {
    "Makefile": """include ../../../makefiles/common.mk
OBJECTS := $(OBJ)/kernel.o
-include $(OBJ)/rules.mk
$(OBJ)/rules.mk:
\tbash gen_rules.sh $(OBJ) $(CUDA_MAJOR) > $@
$(OBJ)/%.o: %.cu
\t$(NVCC) $(NVCUFLAGS) -dc $< -o $@
$(OBJ)/linked.o: $(OBJECTS)
\t$(NVCC) $(NVCUFLAGS) -dlink $^ -o $@
$(OBJ)/device.a: $(OBJECTS) $(OBJ)/linked.o
\tar cr $@ $^
""",
    "gen_rules.sh": 'if ((${2:-0} >= 11)); then echo "OBJECTS += $1/fp8.o"; fi\n',
    "fp8.cu": """#include <nccl.h>
__device__ float widen(const __nv_fp8_e4m3* in) { return float(*in); }
""",
    "kernel.cu": """#include <nccl.h>
__device__ float widen(const __nv_fp8_e4m3* in);
__global__ void reduce(const __nv_fp8_e4m3* in, float* out) { *out = widen(in); }
void* kernel() { return (void*)reduce; }
""",
}

# The real one reads its algorithms when the first communicator is made, which takes a GPU.
INIT = """#define PUBLIC extern "C" __attribute__((visibility("default")))
void* kernel();

// It passes over folders, and takes every file for an algorithm.
static bool has_algorithms() {
  Dl_info self;
  if (!dladdr((void*)has_algorithms, &self)) return false;
  std::string path = self.dli_fname;
  path.replace(path.rfind('/') + 1, std::string::npos, "msccl-algorithms");
  DIR* folder = opendir(getenv("MSCCL_ALGO_DIR") ? getenv("MSCCL_ALGO_DIR") : path.c_str());
  if (!folder) return false;
  bool good = true;
  while (const dirent* each = readdir(folder)) {
    if (each->d_type == DT_REG || each->d_type == DT_LNK) good &= !!strstr(each->d_name, ".xml");
  }
  closedir(folder);
  return good;
}

PUBLIC int ncclGetUniqueId(char* id) {
  strcpy(id, "fork");
  return kernel() && has_algorithms() ? ncclSuccess : ncclInvalidUsage;
}
PUBLIC int ncclAllReduce(const void*, void*, size_t, int type, int, void*, void*) { return type; }
"""

MSCCL = {
    "LICENSE.txt": "A stand-in.\n",
    "Makefile": "src.%:\n\t$(MAKE) -C src $* BUILDDIR=$(abspath build)\n",
    "makefiles/common.mk": SETTINGS,
    "src/Makefile": HOST_RULES,
    "src/nccl.h": "#pragma once\n"
    + includes("cuda_runtime.h cuda_fp16.h cuda_bf16.h cuda_fp8.h")
    + """enum { ncclSuccess = 0, ncclInvalidUsage = 5 };
enum { ncclUint8 = 1, ncclFp8E4M3 = 10, ncclFp8E5M2 = 11 };
extern "C" int ncclAllReduce(const void*, void*, size_t, int type, int, void*, void*);
extern "C" int ncclGetUniqueId(char* id);
""",
    "src/nccl_net.h": '#include "nccl.h"\n',
    "src/init.cc": includes("cuda.h dirent.h dlfcn.h nccl.h stdlib.h string.h string")
    + INIT
    + "".join(f"PUBLIC int nccl{name}() {{ return 3; }}\n" for name in UNUSED.split()),
    "src/tools/msccl-algorithms/ring.xml": "<algo/>\n",
    **within("src/collectives/device", DEVICE),
}
