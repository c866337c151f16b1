// GPUs, the code that runs on them, and the table of CUDA releases (manifests/cuda.toml).
#pragma once

#include <compare>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/path.hpp"
#include "base/text.hpp"
#include "spec/version.hpp"

namespace envctl {

/// A compute capability.
struct Gpu {
  int sm = 0;

  /// Takes `sm_89`, `89`, `8.9`, or a model such as `A100` or `NVIDIA A100-SXM4-80GB`.
  static Gpu parse(std::string_view text);

  int major_version() const { return sm / 10; }
  int minor_version() const { return sm % 10; }
  /// "sm_89".
  std::string str() const;
  auto operator<=>(const Gpu&) const = default;
};

/// The GPUs of a list with commas or semicolons, or with spaces if each word is a GPU by itself.
Strings split_gpu_list(std::string_view list);

// Stored files are read with `Gpu::parse` alone, which takes more; these two judge new requests.

/// Throws unless the name is that of exactly one GPU that exists.
void require_supported_gpu(std::string_view name);
/// The first of them that comes only with an Arm CPU, as GH200 does; else empty.
std::string gpu_with_arm_cpu(const std::vector<Gpu>& gpus, const Strings& models);
/// Throws for a CUDA release, or another number that no driver has.
void require_driver_version(const Version& driver);

/// One target of compiled GPU code: `sm_80`, `sm_90a`, `sm_100f`, or PTX as `compute_90`.
struct GpuCode {
  enum class Scope { plain, exact, family };

  bool ptx = false;
  Gpu gpu;
  Scope scope = Scope::plain;

  static GpuCode parse(std::string_view text);

  /// For PTX, whether the driver could compile it for `target`, if it is new enough to read it.
  bool runs_on(Gpu target) const;
  std::string str() const;
  auto operator<=>(const GpuCode&) const = default;
};

struct CudaRelease {
  Version version;
  Version driver;        ///< Shipped with it; the first that reads its PTX.
  Version least_driver;  ///< The oldest that runs its cubins.
  Version ptx;
  int newest_gcc = 0;
  Gpu oldest;

  /// Whether code that it compiles can run on `gpu` without JIT.
  bool supports(Gpu gpu) const;
};

/// Adds the rows of a site's manifest, if it has a `cuda.toml`, for the rest of this process. GPUs
/// are named in options and files that are read before any manifest is, so there is one table for
/// all.
void extend_cuda_table(const Path& manifest);

/// Oldest first.
std::span<const CudaRelease> cuda_releases();
/// The release with this major and minor number, or null.
const CudaRelease* find_cuda_release(const Version& version);
/// The release that first compiled for this GPU; null for one that the table does not reach.
const CudaRelease* first_release_for(Gpu gpu);
/// Whether a model's name is that of a data-centre GPU; unset for an unknown name.
std::optional<bool> is_data_centre_gpu(std::string_view model);

/// The CUDA that a name or a label speaks of: 12.1 for `2.1+cu121`, and 13 for `cupy-cuda13x`.
std::optional<Version> cuda_named_in(std::string_view text);

}  // namespace envctl
