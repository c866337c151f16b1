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
FileState check_file(const Entry& entry, const Fd& root, Member& file, AuditLevel level) {
  struct stat status{};
  if (::fstatat(root.get(), file.path.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
      !S_ISREG(status.st_mode) || static_cast<uint64_t>(status.st_size) != file.size) {
    return FileState::damaged;
  }
  const bool same_time = modified_time(status) == file.modified;
  const bool same_mode = (status.st_mode & 07722) == (mode_of(file) & 0700);
  if (same_time && same_mode && level == AuditLevel::quick) return FileState::intact;
  if (!has_its_content(entry, file)) return FileState::damaged;
  if (!same_mode) ::fchmodat(root.get(), file.path.c_str(), mode_of(file), 0);
  file.modified = modified_time(status);
  return same_time ? FileState::intact : FileState::retimed;
}

}  // namespace

std::vector<Audit> audit(std::span<Entry* const> entries, AuditLevel level, Step* step) {
  std::vector<std::pair<size_t, std::span<Member>>> jobs;
  for (size_t index = 0; index < entries.size(); ++index) {
    for (std::span<Member> rest = entries[index]->members; !rest.empty();) {
      jobs.emplace_back(index, rest.first(std::min(rest.size(), kMembersPerJob)));
      rest = rest.subspan(jobs.back().second.size());
    }
  }
  std::vector<Audit> audits(entries.size());
  std::mutex mutex;
  parallel_for(jobs.size(), [&](size_t job) {
    const auto [index, members] = jobs[job];
    const Entry& entry = *entries[index];
    const Fd root(::open(entry.root.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!root && errno == EMFILE) throw os_error("open", entry.root);
    for (Member& member : members) {
      if (member.type != Member::Type::file) continue;
      const FileState state = check_file(entry, root, member, level);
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
