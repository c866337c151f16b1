#include "check/jit.hpp"

#include <unistd.h>

#include <ctime>

#include "base/files.hpp"
#include "manifest/libraries.hpp"

namespace envctl::check {
namespace {

Strings readable_names(const Path& folder) {
  return ::access(folder.c_str(), R_OK) == 0 ? list_folder(folder) : Strings();
}

/// The folders that hold one subfolder for each build.
std::vector<Path> cache_roots(const JitCache& cache, const Subject& subject) {
  const std::string python = replace_all(subject.python.version.leading(2), ".", "");
  const Path pattern = replace_all(cache.folder, "{python}", python);
  std::vector<Path> roots;
  Path top = subject.variable(cache.variable);
  if (!top.empty()) {
    roots.push_back(top);
  } else {
    const std::string home = subject.variable("XDG_CACHE_HOME");
    top = (home.empty() ? Path(subject.variable("HOME")) / ".cache" : home) / pattern.parent_path();
  }
  for (const std::string& name : readable_names(top)) {
    if (glob_match(pattern.filename().native(), name)) roots.push_back(top / name);
  }
  return roots;
}

// The lock is an empty file that names no owner, and a build on another node cannot be seen.
void report_lock(const JitCache& cache, const Path& lock, Findings& findings) {
  boost::system::error_code error;
  const std::time_t made = fs::last_write_time(lock, error);
  if (error) return;
  const uint64_t minutes = std::max<std::time_t>(std::time(nullptr) - made, 0) / 60;
  const std::string age =
      minutes < 120 ? counted(minutes, "minute") : counted(minutes / 60, "hour");
  findings.add(lock.string(),
               {.kind = Kind::missing_file,
                .severity = Severity::warning,
                .object = lock.string(),
                .lines = {fmt::format("a build in {} has held `{}` for {}", cache.title, lock, age),
                          "if it was killed, the lock is stale and the next import waits for ever"},
                .fix = fmt::format("if no job is building it, remove `{}`", lock.parent_path())});
}

}  // namespace

Strings scan_jit_caches(const Subject& subject, Findings& findings) {
  Strings modules;
  for (const JitCache& cache : library_facts().jit_caches) {
    for (const Path& root : cache_roots(cache, subject)) {
      for (const std::string& build : readable_names(root)) {
        for (const std::string& name : readable_names(root / build)) {
          if (name == cache.lock) report_lock(cache, root / build / name, findings);
          if (name.ends_with(".so")) modules.push_back((root / build / name).string());
        }
      }
    }
  }
  return modules;
}

}  // namespace envctl::check
