#include "idle.hpp"

#include <algorithm>

#include "launch/binary.hpp"
#include "launch/names.hpp"
#include "launch/project.hpp"
#include "launch/system.hpp"
#include "process.hpp"

namespace envctl::runtime {
namespace {

using namespace launch;

// The formats that this file reads; env/prefix.cpp and env/receipt.cpp write them.
constexpr std::string_view kKnownPrefix = "envctl prefix 1\n";
constexpr std::string_view kKnownList = "envctl-receipt 1";

// A link is refused, since an interrupted change leaves its traces beside the link's target.
bool was_made_from(const std::string& generation, std::string_view name, const std::string& file) {
  const auto wanted = sys::read_file(file);
  return wanted && !sys::read_link(file) &&
         wanted == sys::read_file(concat({generation, "/", kOwnFolder, "/", name}));
}

bool has_interrupted_change(const std::string& project) {
  return std::ranges::any_of(
      sys::list_folder(project + "/", /*with_hidden=*/true),
      [](const std::string& name) { return name.starts_with('.') && has(name, ".next-"); });
}

bool has_its_launchers(const std::string& prefix, const std::string& generation) {
  const Words stable = sys::list_folder(prefix + "/bin", /*with_hidden=*/true);
  const Words wanted = sys::list_folder(generation + "/bin", /*with_hidden=*/true);
  return std::ranges::is_permutation(stable, wanted);
}

// A folder that has lost a file no longer has the time that it was given.
bool has_untouched_folders(const std::string& generation) {
  const std::string list = sys::read_file(concat({generation, "/", kFoldersFile})).value_or("");
  std::string_view rest = list;
  const auto take = [&] {
    const std::string_view entry = rest.substr(0, rest.find('\0'));
    rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
    return entry;
  };
  if (take() != kKnownList) return false;
  const std::string_view time = take();
  const sys::File root(generation);
  while (rest != "end") {
    if (rest.empty()) return false;
    const char* folder = take().data();  // NOLINT(*-stringview-data-usage): a NUL follows it
    struct stat facts{};
    if (sys::call(SYS_newfstatat, root.fd(), *folder != '\0' ? folder : ".", &facts, 0) != 0 ||
        decimal(facts.st_mtime) != time) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool is_up_to_date(const std::string& project, const std::string& environment) {
  const std::string prefix = prefix_in(project, environment);
  const std::string name = current_generation(prefix);
  const std::string generation = concat({prefix, "/", name});
  return is_generation_name(name) && sys::read_file(prefix + "/format") == kKnownPrefix &&
         sys::exists(concat({generation, "/", kSelfContainedFile})) &&
         was_made_from(generation, kProjectFile, concat({project, "/", kProjectFile})) &&
         was_made_from(generation, kLockFile, concat({project, "/", lock_name(environment)})) &&
         Binary(concat({generation, "/", kRunLauncher})) && !has_interrupted_change(project) &&
         has_its_launchers(prefix, generation) && has_untouched_folders(generation);
}

}  // namespace envctl::runtime
