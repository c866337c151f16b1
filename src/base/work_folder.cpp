#include "base/work_folder.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/lock.hpp"
#include "base/text.hpp"
#include "base/variables.hpp"

namespace envctl {
namespace {

constexpr const char* kOwnerFolder = ".envctl/owner";

bool is_abandoned_work(const Path& folder) {
  struct stat status{};
  if (::lstat(folder.c_str(), &status) != 0) return false;
  if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid()) return false;
  const Strings owner = list_folder(folder / kOwnerFolder);
  return !owner.empty() && is_abandoned(folder / kOwnerFolder / owner[0], std::chrono::days(7));
}

}  // namespace

WorkFolder::WorkFolder() {
  write_file(path() / kOwnerFolder / owner_name(), "");
}

size_t WorkFolder::clear_abandoned(bool dry_run) {
  size_t count = 0;
  boost::system::error_code unreadable;
  for (const auto& each : fs::directory_iterator(variable("TMPDIR").value_or("/tmp"), unreadable)) {
    const std::string name = each.path().filename().native();
    const bool is_named_so = name.starts_with("envctl-") && is_hex(name.substr(7), 16);
    if (is_named_so && is_abandoned_work(each.path())) count += dry_run || try_remove(each.path());
  }
  return count;
}

}  // namespace envctl
