#include "build/kernels.hpp"

#include "base/error.hpp"
#include "base/fd.hpp"
#include "build/source_info.hpp"
#include "elf/fatbin.hpp"
#include "elf/object.hpp"

namespace envctl::build {
namespace {

bool holds_kernels(const FileTree& result, const FileTree::Item& item) {
  if (!item.link.empty()) return false;
  if (glob_match_any(Strings{"**.cubin", "**.fatbin", "**.ptx"}, item.path)) return true;
  const MappedFile file(result.root / item.path);
  if (file.bytes().starts_with("!<arch>")) return contains(file.bytes(), "nv_fatbin");
  return elf::has_magic(file.bytes()) && !elf::gpu_images(file.bytes()).empty();
}

}  // namespace

bool has_unused_kernels(const Record& record, const FileTree& source, const FileTree& result) {
  const CudaUse use = cuda_use_of(source);
  const auto has_kernels = [&](const FileTree::Item& item) { return holds_kernels(result, item); };
  if (use == CudaUse::none || std::ranges::any_of(result.items, has_kernels)) return false;

  const bool ships_sources = std::ranges::any_of(
      result.items, [](const FileTree::Item& item) { return item.path.ends_with(".cu"); });
  if (use == CudaUse::compiled && !ships_sources) {
    throw Error("it has CUDA sources, but its build made no GPU code")
        .hint(
            "find the environment variable that enables CUDA in its documentation, and set it in "
            "envctl.toml: "
            "`[build.{}]` with `variables = {{ NAME = \"1\" }}`; or put `cuda = false` there to "
            "accept a CPU build",
            record.name);
  }
  // A recipe that lists what it makes knows that the rest is compiled at run time.
  return record.recipe->modules.empty();
}

}  // namespace envctl::build
