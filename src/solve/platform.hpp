// The target and the CUDA releases as records, which packages depend on like any other.
#pragma once

#include <vector>

#include "manifest/record.hpp"
#include "spec/target.hpp"

namespace envctl::solve {

inline constexpr std::string_view kPython = "python";
inline constexpr std::string_view kCondaPython = "conda::python";
inline constexpr std::string_view kGpu = "gpu";
inline constexpr std::string_view kGpuCode = "gpu-code";
inline constexpr std::string_view kNvcc = "nvcc";
inline constexpr std::string_view kDriver = "driver";
inline constexpr std::string_view kGlibc = "glibc";
inline constexpr std::string_view kTorch = "torch";
inline constexpr std::string_view kCuda = "cuda";
inline constexpr std::string_view kDataCentreGpu = "data-centre-gpu";
inline constexpr std::string_view kPrivateGlibc = "conda::private-glibc";

/// What a profile provides in order to allow CPU builds.
inline constexpr std::string_view kCpuOnly = "cpu-only";

/// Whether the target answers to this name, rather than a package.
bool is_target_fact(std::string_view name);

/// One record for each thing that is known of the target.
std::vector<Record> target_records(const Target& target);

/// One record for each CUDA release. Only one can be chosen, which makes torch, its libraries and
/// nvcc agree.
std::vector<Record> cuda_records(bool need_gpu);

/// Why a record cannot run on the target's GPUs, as in "has no code for sm_120"; empty if it can.
std::string gpu_objection(const Record& record, const Target& target);

}  // namespace envctl::solve
