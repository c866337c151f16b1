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

/// The pattern for each GPU, with `{0}` for its major number and `{1}` for its minor one.
std::string spell_gpus(const std::vector<Gpu>& gpus, std::string_view pattern,
                       std::string_view separator = ";");

}  // namespace envctl::build
