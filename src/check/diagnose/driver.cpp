// The NVIDIA driver: whether the right file is loaded, and whether it is new enough.
#include <algorithm>

#include "check/diagnose/context.hpp"
#include "check/driver_file.hpp"

namespace envctl::check {
namespace {

bool is_driver(const Loaded& object) {
  return std::ranges::any_of(library_facts().dlopen_edges, [&](const DlopenEdge& edge) {
    return edge.role == DlopenEdge::Role::driver && contains(edge.opens, object.file->soname());
  });
}

/// Sets `driver` to the version that the process gets.
void check_driver_file(const Context& context, const Use& use, std::optional<Version>& driver) {
  const Loaded& object = *use.object;
  const DriverFile file = read_driver_in(Path(object.path).parent_path());
  const std::optional<Version>& version = file.version;
  const std::string avoid = context.owners.how_to_avoid(object);
  std::string fault;
  if (file.stub) {
    fault = "is the CUDA toolkit's stub, which serves only for linking";
  } else if (version && driver && *version < *driver && !avoid.empty()) {
    fault = fmt::format("is from driver {}, and cannot work with the newer {}", version->str(),
                        driver->str());
  } else {
    // A newer one on the library path is a forward-compatibility package.
    if (version && driver && object.route == Route::library_path) driver = version;
    return;
  }
  // One that the host itself lists is how a login node lets programs link and start.
  context.report(
      Kind::driver, object.path, avoid.empty() && !driver ? Need::optional : use.need, object,
      {fmt::format("{} {}", context.owners.describe(object), fault),
       "it is loaded as the driver because " + context.owners.why_loaded(object, nullptr)},
      avoid.empty() ? "on a compute node, put the real driver's directory first on LD_LIBRARY_PATH"
                    : avoid);
}

void check_cuda_runtime(const Context& context, const Use& use,
                        const std::optional<Version>& driver) {
  const Loaded& object = *use.object;
  const auto release = Version::try_parse(split_once(object.file->soname(), ".so.").second);
  std::optional<Version> least;
  for (const CudaRelease& each : cuda_releases()) {
    if (release && each.version.shares_release(*release, 1) &&
        (!least || each.least_driver < *least))
      least = each.least_driver;
  }
  if (!driver || !least || *driver >= *least) return;
  context.report(Kind::driver, "runtime " + release->leading(1), use.need, object,
                 {fmt::format("{} is CUDA {}, which needs driver {} or newer",
                              context.owners.describe(object), release->leading(1), least->str()),
                  fmt::format("the target has driver {}", driver->str())},
                 "install builds for an older CUDA, or use nodes with a newer driver");
}

}  // namespace

std::optional<Version> diagnose_driver(const Context& context) {
  std::optional<Version> driver = context.subject.target.driver;
  for (const Use& use : context.simulation.uses) {
    if (use.need != Need::unused && is_driver(*use.object)) check_driver_file(context, use, driver);
  }
  for (const Use& use : context.simulation.uses) {
    if (use.need != Need::unused &&
        glob_match_any(library_facts().cuda_runtime, use.object->file->soname()))
      check_cuda_runtime(context, use, driver);
  }
  return driver;
}

}  // namespace envctl::check
