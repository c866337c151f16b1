#include "cluster/draft.hpp"

#include <unistd.h>

#include "base/text.hpp"

namespace envctl::cluster {
namespace {

constexpr std::string_view kStem = ".envctl-draft-";

// A draft is STEM<random>/OWNER.
TempFolder tidy_and_start(const Path& parent) {
  boost::system::error_code unreadable;
  for (const auto& each : fs::directory_iterator(parent, unreadable)) {
    const Path& old = each.path();
    if (!is_draft_name(old.filename().native()) || ::access(old.c_str(), R_OK | W_OK) != 0)
      continue;
    for (const std::string& owner : list_folder(old)) {
      if (is_abandoned(old / owner, std::chrono::hours(1))) fs::remove_all(old, unreadable);
    }
  }
  return TempFolder(parent, kStem);
}

Path made(Path folder) {
  make_folders(folder);
  return folder;
}

}  // namespace

Draft::Draft(const Path& parent)
    : folder_(tidy_and_start(parent)),
      path_(made(folder_.path() / owner_name())),
      heartbeat_(path_) {}

Path existing_folder_of(const Path& path) {
  return nearest_existing(absolute_path(path).parent_path());
}

bool is_draft_name(std::string_view name) {
  return name.starts_with(kStem) && is_hex(name.substr(kStem.size()), 16);
}

}  // namespace envctl::cluster
