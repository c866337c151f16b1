// GPU code is judged a library at a time, not a fatbin at a time: a healthy library often has
// kernels for one generation only, which it calls only there.
#include <algorithm>

#include "base/parallel.hpp"
#include "check/driver_file.hpp"
#include "check/examination.hpp"
#include "elf/fatbin.hpp"

namespace envctl::check {
namespace {

struct GpuLibrary {
  const Use* use;
  std::vector<elf::GpuImage> images;
  std::string damage;

  bool has_cubin_for(Gpu gpu) const {
    return std::ranges::any_of(images, [&](const elf::GpuImage& each) {
      return !each.code.ptx && each.code.runs_on(gpu);
    });
  }
  /// The PTX for this GPU that asks least of the driver, or null.
  const elf::GpuImage* ptx_for(Gpu gpu) const {
    const elf::GpuImage* best = nullptr;
    for (const elf::GpuImage& image : images) {
      if (!image.code.ptx || !image.code.runs_on(gpu)) continue;
      if (best == nullptr || image.ptx_version() < best->ptx_version()) best = &image;
    }
    return best;
  }
  std::string targets() const {
    Strings names;
    for (const elf::GpuImage& image : images) {
      if (!contains(names, image.code.str())) names.push_back(image.code.str());
    }
    return fmt::format("{}", fmt::join(names, ", "));
  }
};

class GpuCase {
 public:
  explicit GpuCase(const Examination& exam)
      : exam_(exam), owners_(exam.owners), driver_(exam.subject.target.driver) {}

  void examine() {
    for (const Use& use : exam_.survey.uses) {
      if (use.need != Need::stray && is_driver(*use.object)) examine_driver(use);
    }
    for (const Use& use : exam_.survey.uses) {
      if (use.need != Need::stray &&
          glob_match_any(library_facts().cuda_runtime, use.object->file->soname())) {
        examine_runtime(use);
      }
    }
    if (exam_.subject.target.gpus.empty()) return;
    read_gpu_code();
    for (const GpuLibrary& library : libraries_) {
      if (!library.damage.empty()) report_damage(library);
      if (library.images.empty()) continue;
      for (const Gpu gpu : exam_.subject.target.gpus) examine_code(library, gpu);
    }
  }

 private:
  static bool is_driver(const Loaded& object) {
    return std::ranges::any_of(library_facts().dlopen_edges, [&](const DlopenEdge& edge) {
      return edge.role == DlopenEdge::Role::driver && contains(edge.opens, object.file->soname());
    });
  }

  void add(Kind kind, std::string_view cause, Severity severity, const Loaded& object,
           Strings lines, std::string fix) const {
    exam_.findings.add(cause,
                       owners_.finding(kind, severity, object, std::move(lines), std::move(fix)));
  }

  void examine_driver(const Use& use) {
    const Loaded& object = *use.object;
    const DriverFile file = examine_driver_in(Path(object.path).parent_path());
    const std::optional<Version>& version = file.version;
    const std::string avoid = owners_.how_to_avoid(object);
    std::string fault;
    if (file.stub) {
      fault = "is the CUDA toolkit's stub, which serves only for linking";
    } else if (version && driver_ && *version < *driver_ && !avoid.empty()) {
      fault = fmt::format("is from driver {}, and cannot work with the newer {}", version->str(),
                          driver_->str());
    } else {
      // A newer one on the library path is a forward-compatibility package.
      if (version && driver_ && object.route == Route::library_path) driver_ = version;
      return;
    }
    // One that the host itself lists is how a login node lets programs link and start.
    add(Kind::driver, object.path,
        avoid.empty() && !driver_ ? Severity::warning : severity_of(use.need), object,
        {fmt::format("{} {}", owners_.describe(object), fault),
         "it is loaded as the driver because " + owners_.why_loaded(object, nullptr)},
        avoid.empty() ? "remove it from the loader's path on the compute nodes" : avoid);
  }

  void examine_runtime(const Use& use) const {
    const Loaded& object = *use.object;
    const auto release = Version::try_parse(split_once(object.file->soname(), ".so.").second);
    std::optional<Version> least;
    for (const CudaRelease& each : cuda_releases()) {
      if (release && each.version.shares_release(*release, 1) &&
          (!least || each.least_driver < *least))
        least = each.least_driver;
    }
    if (!driver_ || !least || *driver_ >= *least) return;
    add(Kind::driver, "runtime " + release->leading(1), severity_of(use.need), object,
        {fmt::format("{} is CUDA {}, which needs driver {} or newer", owners_.describe(object),
                     release->leading(1), least->str()),
         fmt::format("the target has driver {}", driver_->str())},
        "install builds for an older CUDA, or ask for a newer driver");
  }

  void read_gpu_code() {
    for (const Use& use : exam_.survey.uses) {
      const std::string name = Path(use.object->path).filename().string();
      if (use.need != Need::stray && !glob_match_any(library_facts().selective_gpu_code, name) &&
          library_facts().host_family_of(name) == nullptr) {
        libraries_.push_back({&use});
      }
    }
    parallel_for(libraries_.size(), [&](size_t index) {
      GpuLibrary& library = libraries_[index];
      try {
        library.images = elf::gpu_images_of_file(library.use->object->path);
      } catch (const Error& error) {
        if (error.code() != 0) throw;
        library.damage = error.what();
      }
    });
  }

  void report_damage(const GpuLibrary& library) const {
    const Loaded& object = *library.use->object;
    add(Kind::bad_elf, object.path, severity_of(library.use->need), object,
        {fmt::format("{} is damaged: {}", owners_.describe(object), library.damage)},
        owners_.how_to_reinstall(owners_.of(object.file)));
  }

  /// Whether this is one of a package's libraries for one generation each, and another serves.
  bool is_variant(const GpuLibrary& library, Gpu gpu) const {
    const Loaded& object = *library.use->object;
    const Binary* binary = exam_.inventory.binary(object.file);
    const auto is_special = [&](const elf::GpuImage& image) {
      return image.code.scope != GpuCode::Scope::plain ||
             contains(binary->name, std::to_string(image.code.gpu.sm));
    };
    return binary != nullptr && std::ranges::any_of(library.images, is_special) &&
           std::ranges::any_of(libraries_,
                               [&](const GpuLibrary& other) {
                                 return other.has_cubin_for(gpu) &&
                                        owners_.group_of(*other.use->object) ==
                                            owners_.group_of(object);
                               }) &&
           std::ranges::all_of(library.images, [&](const elf::GpuImage& image) {
             return image.code.gpu.major_version() == library.images[0].code.gpu.major_version();
           });
  }

  void examine_code(const GpuLibrary& library, Gpu gpu) const {
    if (library.has_cubin_for(gpu) || is_variant(library, gpu)) return;
    const Loaded& object = *library.use->object;
    // A package's libraries come with it, so it is the one to replace. A preload has no importer.
    const bool is_imported = !owners_.group_of(*object.root).starts_with('/');
    const std::string group = owners_.group_of(is_imported ? *object.root : object);
    const std::string cause = fmt::format("{} {}", group, gpu.str());
    const std::string fix =
        fmt::format("install a build of `{}` for {}, or build it with TORCH_CUDA_ARCH_LIST={}.{}",
                    group, gpu.str(), gpu.major_version(), gpu.minor_version());
    Strings lines{fmt::format("{} has no kernels for {}, only for {}", owners_.describe(object),
                              gpu.str(), library.targets())};
    const Severity severity = severity_of(library.use->need);
    const elf::GpuImage* ptx = library.ptx_for(gpu);
    if (ptx == nullptr) return add(Kind::gpu_arch, cause, severity, object, lines, fix);

    const auto releases = cuda_releases();
    const auto reader = std::ranges::find_if(
        releases, [&](const CudaRelease& each) { return each.ptx >= ptx->ptx_version(); });
    const Version& least = reader != releases.end() ? reader->driver : releases.back().driver;
    if (exam_.findings.has(Kind::gpu_arch, cause)) return;
    if (driver_ && driver_->part(0) < least.part(0)) {
      lines.push_back(fmt::format("its PTX is version {}, which needs driver {}; the target has {}",
                                  ptx->ptx_version().str(), least.str(), driver_->str()));
      return add(Kind::driver, cause, severity, object, lines, fix);
    }
    lines.emplace_back(
        "the driver will compile its PTX by JIT at first use, which can take minutes");
    add(Kind::gpu_arch, "JIT " + gpu.str(), Severity::warning, object, lines, fix);
  }

  const Examination& exam_;
  const Owners& owners_;
  /// The version of the driver library that the process gets.
  std::optional<Version> driver_;
  std::vector<GpuLibrary> libraries_;
};

}  // namespace

void examine_gpu(const Examination& exam) {
  GpuCase(exam).examine();
}

}  // namespace envctl::check
