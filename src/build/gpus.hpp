// The target's GPUs, as build systems want them spelled.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "spec/cuda.hpp"

namespace envctl::build {

/// For each GPU, the newest architecture whose code it runs among those in the output of
/// `nvcc --list-gpu-code`. Sorted, each once. Throws if there is none for one of them.
std::vector<Gpu> nvcc_architectures(const std::vector<Gpu>& gpus, std::string_view known_to_nvcc);

/// "8.0;9.0".
std::string torch_arch_list(const std::vector<Gpu>& gpus);
/// "80;90".
std::string gpu_numbers(const std::vector<Gpu>& gpus);
/// "-gencode=arch=compute_80,code=sm_80 …". Never PTX, which an older driver could not read.
std::string gencode_flags(const std::vector<Gpu>& gpus);

}  // namespace envctl::build
