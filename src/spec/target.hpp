#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/arch.hpp"
#include "base/toml.hpp"
#include "spec/cuda.hpp"

namespace envctl {

/// The nodes that an environment is for. What is unset is unknown, and is not a constraint.
struct Target {
  /// In a lock and for the solver, unset means x86-64.
  std::optional<Arch> arch;
  std::vector<Gpu> gpus;  ///< Sorted, each once.
  Strings gpu_models;     ///< Where known, such as "NVIDIA A100-SXM4-80GB".
  std::optional<Version> driver;
  std::optional<Version> glibc;
  /// The x86-64 level of the CPU, such as "x86-64-v3", for builds that would use -march=native.
  std::string cpu;

  Arch machine() const { return arch.value_or(Arch::x86_64); }
  /// `arch`, or else the one that its GPU models or its CPU level leave.
  std::optional<Arch> implied_arch() const;

  /// Adds GPUs from a list with commas, in any form that `Gpu::parse` takes.
  void add_gpus(std::string_view list);
  /// Throws for a GPU, a driver or a glibc that does not exist, or that envctl does not support.
  void require_plausible() const;

  /// Takes what `stated` says over what this one says.
  void override_with(const Target& stated);
  /// Widens this to cover `other` too: the GPUs of both, and the older driver, glibc and CPU.
  /// Throws if they have different architectures.
  void merge(const Target& other);

  bool operator==(const Target&) const = default;
};

/// "sm_89, driver 535.104.05", for messages.
std::string describe(const Target& target);

/// The key `arch`, if the table has it.
std::optional<Arch> read_arch(const Toml& table);
/// The keys of a target within a table of another file.
Target read_target(const Toml& table);
void write_target(TomlWriter& out, const Target& target);

/// A target file. Several may be joined end to end, as `srun envctl probe` leaves them; they merge.
Target read_target_file(const Path& path);
std::string format_target_file(const Target& target);

}  // namespace envctl
