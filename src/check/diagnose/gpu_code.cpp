// GPU code is judged a library at a time, not a fatbin at a time: a healthy library often has
// kernels for one generation only, which it calls only there.
#include <algorithm>

#include "base/parallel.hpp"
#include "check/diagnose/context.hpp"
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

class GpuCodeDiagnosis {
 public:
  GpuCodeDiagnosis(const Context& context, const std::optional<Version>& driver)
      : context_(context), owners_(context.owners), driver_(driver) {}

  void run() {
    if (context_.subject.target.gpus.empty()) return;
    read_gpu_code();
    for (const GpuLibrary& library : libraries_) {
      if (!library.damage.empty()) report_damage(library);
      if (library.images.empty()) continue;
      for (const Gpu gpu : context_.subject.target.gpus) check_code(library, gpu);
    }
  }

 private:
  void add(Kind kind, std::string_view cause, Need need, const Loaded& object, Strings lines,
           std::string fix) const {
    context_.findings.add(cause,
                          owners_.finding(kind, need, object, std::move(lines), std::move(fix)));
  }

  void read_gpu_code() {
    for (const Use& use : context_.simulation.uses) {
      const std::string name = Path(use.object->path).filename().string();
      if (use.need != Need::unused && !glob_match_any(library_facts().selective_gpu_code, name) &&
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
    add(Kind::bad_elf, object.path, library.use->need, object,
        {fmt::format("{} is damaged: {}", owners_.describe(object), library.damage)},
        how_to_reinstall(context_.subject, owners_.of(object.file)));
  }

  /// Whether its package keeps this file for other GPUs, and has another that serves this one.
  bool is_variant(const GpuLibrary& library, Gpu gpu) const {
    const Loaded& object = *library.use->object;
    const Binary* binary = context_.inventory.binary(object.file);
    if (binary == nullptr) return false;
    const auto is_special = [&](const elf::GpuImage& image) {
      return image.code.scope != GpuCode::Scope::plain ||
             contains(binary->name, std::to_string(image.code.gpu.sm));
    };
    const auto is_of_one_generation = [&](const elf::GpuImage& image) {
      return image.code.gpu.major_version() == library.images[0].code.gpu.major_version();
    };
    const auto is_newer = [&](const elf::GpuImage& image) { return image.code.gpu > gpu; };
    const auto serves = [&](const GpuLibrary& other) {
      return other.has_cubin_for(gpu) &&
             owners_.group_of(*other.use->object) == owners_.group_of(object);
    };
    const auto& images = library.images;
    const bool specialised = std::ranges::all_of(images, is_special) ||
                             (std::ranges::any_of(images, is_special) &&
                              std::ranges::all_of(images, is_of_one_generation)) ||
                             (object.root == &object && std::ranges::all_of(images, is_newer));
    return specialised && std::ranges::any_of(libraries_, serves);
  }

  void check_code(const GpuLibrary& library, Gpu gpu) const {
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
    const Need need = library.use->need;
    const elf::GpuImage* ptx = library.ptx_for(gpu);
    if (ptx == nullptr) return add(Kind::gpu_arch, cause, need, object, lines, fix);

    const auto releases = cuda_releases();
    const auto reader = std::ranges::find_if(
        releases, [&](const CudaRelease& each) { return each.ptx >= ptx->ptx_version(); });
    const Version& least = reader != releases.end() ? reader->driver : releases.back().driver;
    if (context_.findings.has(Kind::gpu_arch, cause)) return;
    if (driver_ && driver_->part(0) < least.part(0)) {
      lines.push_back(fmt::format("its PTX is version {}, which needs driver {}; the target has {}",
                                  ptx->ptx_version().str(), least.str(), driver_->str()));
      return add(Kind::driver, cause, need, object, lines, fix);
    }
    lines.emplace_back(
        "the driver will compile its PTX by JIT at first use, which can take minutes");
    add(Kind::gpu_arch, "JIT " + gpu.str(), Need::optional, object, lines, fix);
  }

  const Context& context_;
  const Owners& owners_;
  /// The version of the driver library that the process gets.
  std::optional<Version> driver_;
  std::vector<GpuLibrary> libraries_;
};

}  // namespace

void diagnose_gpu_code(const Context& context, const std::optional<Version>& driver) {
  GpuCodeDiagnosis(context, driver).run();
}

}  // namespace envctl::check
