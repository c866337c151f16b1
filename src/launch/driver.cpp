#include "launch/driver.hpp"

#include <algorithm>

#include "launch/binary.hpp"
#include "launch/system.hpp"

namespace envctl::launch {
namespace {

constexpr std::string_view kDriverStem = "libcuda.so.";
constexpr std::string_view kDriverFile = "/libcuda.so.1";

// "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05  Sat Aug 19 …"
std::string kernel_module_version(const std::string& path) {
  for (const std::string& word : fields(sys::read_file(path).value_or(""), " \n")) {
    if (has(word, ".") && leading_version(word) == word) return word;
  }
  return "";
}

// Each format of the cache ends in a table of C strings, which is all that is needed here.
Words cached_driver_folders(const std::string& path) {
  const std::string cache = sys::read_file(path).value_or("");
  const std::string ending = std::string(kDriverFile) + '\0';
  Words folders;
  for (size_t at = 0; (at = cache.find(ending, at)) != std::string::npos; ++at) {
    const size_t start = cache.rfind('\0', at) + 1;
    folders.push_back(cache.substr(start, at - start));
  }
  return folders;
}

std::string version_in(std::string_view name) {
  if (!name.starts_with(kDriverStem)) return "";
  std::string version = leading_version(name.substr(kDriverStem.size()));
  // WSL has a libcuda.so.1.1.
  return has(version, ".") && !is_older(version, "2") ? version : "";
}

// Where links became copies or bind mounts, the file under the full name still lies beside it.
std::string driver_version(const std::string& library, uint64_t size) {
  if (std::string version = version_in(name_of(library)); !version.empty()) return version;
  const std::string folder(folder_of(library));
  for (const std::string& name : sys::list_folder(folder)) {
    std::string version = version_in(name);
    if (version.empty()) continue;
    const auto sibling = sys::status(concat({folder, "/", name}));
    if (sibling && static_cast<uint64_t>(sibling->st_size) == size) return version;
  }
  return "";
}

// A toolkit's stub is tiny, and each of its functions returns 34, CUDA_ERROR_STUB_LIBRARY.
bool is_stub(const sys::File& file, const std::string& path, uint64_t size) {
  constexpr uint64_t kLargestStub = 1 << 20;
  if (size > kLargestStub) return false;
  if (has(path, "/stubs/")) return true;
  const std::string bytes = file.read(0, size);
  return std::ranges::any_of(machine::kReturns34, [&](auto code) { return has(bytes, code); });
}

// Takes the libcuda in `folder` if it is usable and better than what `best` holds.
void consider(const std::string& folder, Driver& best) {
  const std::string path = concat({folder, kDriverFile});
  const Binary binary(path);
  if (!binary) return;
  std::string library = binary.file().real_path();
  if (library.empty()) library = path;
  const uint64_t size = binary.file().size();
  const std::string version = driver_version(library, size);
  const bool stale = !version.empty() && is_older(version, best.kernel_version);
  if (stale || is_stub(binary.file(), library, size)) {
    best.rejected.push_back(path);
  } else if (best.library.empty() || is_older(best.version, version)) {
    best.library = library;
    best.version = version;
  }
}

}  // namespace

Driver find_driver(const Words& user_folders, const HostPaths& host) {
  Driver driver{.kernel_version = kernel_module_version(host.kernel_module)};
  // With no kernel module to match, the newest of all is the best guess.
  const auto found_in = [&](const Words& folders) {
    return std::ranges::any_of(folders, [&](const std::string& folder) {
      consider(folder, driver);
      return !driver.kernel_version.empty() && !driver.version.empty();
    });
  };
  if (found_in(user_folders) || found_in(cached_driver_folders(host.loader_cache))) return driver;
  found_in(host.driver_folders);
  return driver;
}

void prefer_compat(Driver& driver, const std::string& folder, const Words& branches) {
  const std::string& present = driver.version.empty() ? driver.kernel_version : driver.version;
  if (present.empty()) return;
  const std::string& module = driver.kernel_version.empty() ? present : driver.kernel_version;
  if (!branches.empty() && !has(branches, module.substr(0, module.find('.')))) return;
  Driver compat;
  consider(folder, compat);
  if (!is_older(present, compat.version)) return;
  driver.library = compat.library;
  driver.version = compat.version;
}

}  // namespace envctl::launch
