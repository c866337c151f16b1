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

std::vector<GpuLibrary> read_gpu_code(const Context& context) {
  std::vector<GpuLibrary> libraries;
  for (const Use& use : context.simulation.uses) {
    const std::string name = Path(use.object->path).filename().string();
    if (use.need != Need::unused && !glob_match_any(library_facts().selective_gpu_code, name) &&
        library_facts().host_family_of(name) == nullptr) {
      libraries.push_back({&use});
    }
  }
  parallel_for(libraries.size(), [&](size_t index) {
    GpuLibrary& library = libraries[index];
    try {
      library.images = elf::gpu_images_of_file(library.use->object->path);
    } catch (const Error& error) {
      if (error.code() != 0) throw;
      library.damage = error.what();
    }
  });
  return libraries;
}

void report_damage(const Context& context, const GpuLibrary& library) {
  const Loaded& object = *library.use->object;
  context.report(
      Kind::bad_elf, object.path, library.use->need, object,
      {fmt::format("{} is damaged: {}", context.owners.describe(object), library.damage)},
      how_to_reinstall(context.subject, context.owners.of(object.file)));
}

/// Whether its package keeps this file for other GPUs, and has another that serves this one.
bool is_variant(const Context& context, const std::vector<GpuLibrary>& libraries,
                const GpuLibrary& library, Gpu gpu) {
  const Loaded& object = *library.use->object;
  const Binary* binary = context.inventory.binary(object.file);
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
           context.owners.group_of(*other.use->object) == context.owners.group_of(object);
  };
  const auto& images = library.images;
  const bool specialised = std::ranges::all_of(images, is_special) ||
                           (std::ranges::any_of(images, is_special) &&
                            std::ranges::all_of(images, is_of_one_generation)) ||
                           (object.root == &object && std::ranges::all_of(images, is_newer));
  return specialised && std::ranges::any_of(libraries, serves);
}

void report_no_cubin(const Context& context, const GpuLibrary& library, Gpu gpu,
                     const std::optional<Version>& driver) {
  const Owners& owners = context.owners;
  const Loaded& object = *library.use->object;
  // A package's libraries come with it, so it is the one to replace. A preload has no importer.
  const bool is_imported = !owners.group_of(*object.root).starts_with('/');
  const std::string group = owners.group_of(is_imported ? *object.root : object);
  const std::string cause = fmt::format("{} {}", group, gpu.str());
  const std::string fix =
      fmt::format("install a build of `{}` for {}, or build it with TORCH_CUDA_ARCH_LIST={}.{}",
                  group, gpu.str(), gpu.major_version(), gpu.minor_version());
  Strings lines{fmt::format("{} has no kernels for {}, only for {}", owners.describe(object),
                            gpu.str(), library.targets())};
  const Need need = library.use->need;
  const elf::GpuImage* ptx = library.ptx_for(gpu);
  if (ptx == nullptr) return context.report(Kind::gpu_arch, cause, need, object, lines, fix);

  const auto releases = cuda_releases();
  const auto reader = std::ranges::find_if(
      releases, [&](const CudaRelease& each) { return each.ptx >= ptx->ptx_version(); });
  const Version& least = reader != releases.end() ? reader->driver : releases.back().driver;
  if (context.findings.has(Kind::gpu_arch, cause)) return;
  if (driver && driver->part(0) < least.part(0)) {
    lines.push_back(fmt::format("its PTX is version {}, which needs driver {}; the target has {}",
                                ptx->ptx_version().str(), least.str(), driver->str()));
    return context.report(Kind::driver, cause, need, object, lines, fix);
  }
  lines.emplace_back("the driver will compile its PTX by JIT at first use, which can take minutes");
  context.report(Kind::gpu_arch, "JIT " + gpu.str(), Need::optional, object, lines, fix);
}

}  // namespace

void diagnose_gpu_code(const Context& context, const std::optional<Version>& driver) {
  if (context.subject.target.gpus.empty()) return;
  const std::vector<GpuLibrary> libraries = read_gpu_code(context);
  for (const GpuLibrary& library : libraries) {
    if (!library.damage.empty()) report_damage(context, library);
    if (library.images.empty()) continue;
    for (const Gpu gpu : context.subject.target.gpus) {
      if (!library.has_cubin_for(gpu) && !is_variant(context, libraries, library, gpu))
        report_no_cubin(context, library, gpu, driver);
    }
  }
}

}  // namespace envctl::check
