#include "store/audit.hpp"

#include <mutex>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/parallel.hpp"
#include "store/index.hpp"

namespace envctl::store {
namespace {

constexpr size_t kMembersPerJob = 512;

enum class FileState { intact, retimed, damaged };

bool has_its_content(const Entry& entry, const Member& file) {
  try {
    return hash_file_content(entry.root / file.path) == file.hash;
  } catch (const Error& error) {
    if (error.code() == EMFILE || error.code() == ENOMEM) throw;
    return false;
  }
}

// A new time alone is no damage: people `touch` files to keep them from a purge, and copy stores.
FileState check_file(const Entry& entry, const Fd& folder, Member& file, AuditLevel level) {
  const char* name = &file.path[file.path.rfind('/') + 1];
  struct stat status{};
  if (::fstatat(folder.get(), name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
      !S_ISREG(status.st_mode) || static_cast<uint64_t>(status.st_size) != file.size) {
    return FileState::damaged;
  }
  const bool same_time = modified_time(status) == file.modified;
  const bool same_mode = (status.st_mode & 07722) == (mode_of(file) & 0700);
  if (same_time && same_mode && level == AuditLevel::quick) return FileState::intact;
  if (!has_its_content(entry, file)) return FileState::damaged;
  if (!same_mode) ::fchmodat(folder.get(), name, mode_of(file), 0);
  file.modified = modified_time(status);
  return same_time ? FileState::intact : FileState::retimed;
}

}  // namespace

std::vector<Audit> audit(std::span<Entry> entries, AuditLevel level, Step* step) {
  std::vector<std::pair<size_t, std::span<Member>>> jobs;
  for (size_t index = 0; index < entries.size(); ++index) {
    for (std::span<Member> rest = entries[index].members; !rest.empty();) {
      jobs.emplace_back(index, rest.first(std::min(rest.size(), kMembersPerJob)));
      rest = rest.subspan(jobs.back().second.size());
    }
  }
  std::vector<Audit> audits(entries.size());
  std::mutex mutex;
  parallel_for(jobs.size(), [&](size_t job) {
    const auto [index, members] = jobs[job];
    const Entry& entry = entries[index];
    // With its folder open, the kernel walks no path for a file.
    Fd folder;
    std::optional<std::string_view> opened;
    for (Member& member : members) {
      if (member.type != Member::Type::file) continue;
      const std::string_view parent(member.path.data(), member.path.rfind('/') + 1);
      if (std::exchange(opened, parent) != parent) {
        folder = Fd(
            ::open((entry.root / std::string(parent)).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
        if (!folder && errno == EMFILE) throw os_error("open", entry.root);
      }
      const FileState state = check_file(entry, folder, member, level);
      if (step != nullptr) step->advance(member.size);
      if (state == FileState::intact) continue;
      const std::lock_guard lock(mutex);
      if (state == FileState::damaged) audits[index].damaged.push_back(member.path);
      audits[index].retimed |= state == FileState::retimed;
    }
  });
  for (Audit& each : audits) std::ranges::sort(each.damaged);
  return audits;
}

}  // namespace envctl::store
