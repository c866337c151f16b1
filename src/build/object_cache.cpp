#include "build/object_cache.hpp"

#include "base/hash.hpp"
#include "base/work_folder.hpp"

namespace envctl::build {
namespace {

constexpr const char* kBuildsCache = "builds";

std::string toolchain_digest(const Lock& lock) {
  std::string text = fmt::format("{} {}", lock.version_of("python").value_or(Version()).leading(2),
                                 fmt::join(to_strings(lock.target.gpus), " "));
  for (const char* name : {"gcc", "nvcc"}) {
    if (const Record* each = lock.provider_of(name)) {
      text += fmt::format("\n{} {} {}", each->label(), each->build, each->location());
    }
  }
  return sha256(text).substr(0, 16);
}

Path lock_of(const store::Store& store, const Path& folder) {
  return store.lock_path(folder.filename().native() + ".turn");
}

}  // namespace

ObjectCache::ObjectCache(const Lock& lock, const Record& record, const Context& context)
    : toolchain_(toolchain_digest(lock)),
      folder_(fs::canonical(context.store.cache_folder(kBuildsCache)) /
              fmt::format("{}-{}", record.name.substr(0, 100), toolchain_)),
      lock_(FileLock::acquire(lock_of(context.store, folder_), [&] {
        context.reporter.note(fmt::format("Waiting for another build of {}", record.name));
      })) {
  make_folders(folder_);
  if (!try_remove(generation())) move_aside(generation(), "old");
  make_folders(objects());
}

ObjectCache::~ObjectCache() {
  try_remove(generation());
  ::rmdir(objects().c_str());
  ::rmdir(folder_.c_str());
}

Variables ObjectCache::ccache_variables(const Path& root) const {
  return {{"CCACHE_DIR", objects().native()},
          {"CCACHE_CONFIGPATH", "/dev/null"},
          {"CCACHE_TEMPDIR", (root / ".envctl/tmp").native()},
          // The source is in a new folder each time.
          {"CCACHE_BASEDIR", root.native()},
          {"CCACHE_NOHASHDIR", "1"},
          // All programs of a generation are one launcher, and all its files are new.
          {"CCACHE_COMPILERCHECK", "string:" + toolchain_},
          {"CCACHE_SLOPPINESS", "include_file_ctime,include_file_mtime"},
          // Direct mode misses a new header that comes earlier on the include path.
          {"CCACHE_NODIRECT", "1"},
          // That cache is a shared mapping, which network file systems do not keep coherent.
          {"CCACHE_NOINODECACHE", "1"}};
}

void ObjectCache::clear() const {
  try_remove(objects());
}

size_t clear_leftovers(const store::Store& store, std::chrono::seconds keep, bool dry_run) {
  size_t count = WorkFolder::clear_abandoned(dry_run);
  const Path caches = store.cache_path(kBuildsCache);
  for (const std::string& name : list_folder(caches)) {
    const Path folder = caches / name;
    if (!is_hex(name.substr(name.rfind('-') + 1), 16) || !is_folder(folder)) continue;
    // Each build changes the folder's time, as it adds and removes its generation.
    const bool expired = std::time(nullptr) - fs::last_write_time(folder) >= keep.count();
    const Path leftover = expired ? folder : folder / "env";
    if (!fs::exists(leftover)) continue;
    try {
      if (const auto idle = FileLock::try_acquire(lock_of(store, folder))) {
        count += dry_run || try_remove(leftover);
      }
    } catch (const Error& error) {
      // A lock needs a little room. Where there is none, no build is under way either.
      if (error.code() != ENOSPC && error.code() != EDQUOT) throw;
      count += dry_run || try_remove(leftover);
    }
  }
  return count;
}

}  // namespace envctl::build
