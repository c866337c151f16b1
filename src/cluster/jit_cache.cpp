#include "cluster/jit_cache.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "cluster/draft.hpp"
#include "cluster/reader.hpp"
#include "cluster/writer.hpp"
#include "host/probe.hpp"
#include "launch/cpu.hpp"
#include "launch/plan.hpp"

namespace envctl::cluster {
namespace {

constexpr const char* kTimesFile = ".times";
// Stands for the directory in a saved file, since $SLURM_TMPDIR differs from job to job.
constexpr std::string_view kCacheMark = "{envctl-jit-cache}";

struct NodeCache {
  Path folder;
  std::string lock;
  std::string kind;
  /// The variables that send a cache elsewhere.
  Strings redirected;
};

NodeCache cache_of(const env::Generation& generation) {
  const launch::ParsedConfig parsed = launch::read_config(generation.root.native());
  if (!parsed.error.empty()) throw Error("{}", parsed.error).hint("run `envctl verify --repair`");
  const launch::Config& config = parsed.config;
  const auto start =
      launch::Start::here(generation.root.native(), config, launch::Environment(environ));
  const Target node = host::probe_gpus();
  NodeCache cache{
      start.jit_cache(config), config.lock_digest,
      fmt::format("{}-{}",
                  node.gpus.empty() ? "cpu" : fmt::to_string(fmt::join(to_strings(node.gpus), "+")),
                  launch::digest(fmt::format("{} {}", node.gpu_models, launch::cpu_digest()))
                      .substr(0, 8))};
  if (cache.folder.empty()) {
    throw Error("this node has no directory for JIT caches")
        .hint("set TMPDIR to a directory that you can write");
  }
  const launch::Environment variables = launch::make_plan(start, config, nullptr).variables;
  for (const launch::Setting& each : config.settings) {
    if (each.value.starts_with("{cache}") && !is_within(variables.get(each.name), cache.folder))
      cache.redirected.push_back(each.name);
  }
  return cache;
}

void warn_if_redirected(const NodeCache& cache, Reporter& reporter) {
  if (cache.redirected.empty()) return;
  reporter.warn(
      fmt::format("the caches that {} point to are left out; unset them to have them carried",
                  fmt::join(cache.redirected, ", ")));
}

// Triton lists the files of each kernel by their whole paths, and compiles it again if one is gone.
bool holds_own_path(const Path& file) {
  return file.filename().native().starts_with("__grp__");
}

// A lock that came along would stall the next job, and a half-written file is of no use.
bool is_transient(const Path& path) {
  return glob_match_any(Strings{"lock", "locks", "*.lock", "tmp.*", "*.tmp", ".nfs*"},
                        path.filename().native());
}

// Each directory comes before what it holds. Other processes may be changing them.
void list_below(const Path& root, const Path& folder, std::vector<Member>& members) {
  for (const std::string& name : list_folder(root / folder)) {
    struct stat facts{};
    if (is_transient(name) || ::lstat((root / folder / name).c_str(), &facts) != 0) continue;
    if (S_ISDIR(facts.st_mode)) {
      members.push_back({Member::Kind::folder, (folder / name).native()});
      list_below(root, folder / name, members);
    } else if (S_ISREG(facts.st_mode)) {
      members.push_back(
          {(facts.st_mode & S_IXUSR) != 0 ? Member::Kind::program : Member::Kind::file,
           (folder / name).native(), static_cast<uint64_t>(facts.st_size)});
    }
  }
}

std::vector<Member> members_below(const Path& root) {
  std::vector<Member> members;
  list_below(root, {}, members);
  return members;
}

// By path, in nanoseconds. The file has `TIME PATH` and a NUL for each.
using Times = std::map<std::string, uint64_t>;
constexpr uint64_t kNanoseconds = 1'000'000'000;

Times read_times(const Path& section) {
  Times times;
  const std::string text = read_file_if_exists(section / kTimesFile).value_or("");
  for (const std::string_view entry : split(text, '\0')) {
    const auto [time, path] = split_once(entry, " ");
    if (!path.empty()) times[std::string(path)] = parse_number(time).value_or(0);
  }
  return times;
}

// Copies the node's files over the saved ones. Returns how many are new or have changed.
size_t take_snapshot(const Path& folder, const Path& section) {
  Times times = read_times(section);
  size_t count = 0;
  for (const Member& member : members_below(folder)) {
    const Path from = folder / member.path, to = section / member.path;
    struct stat facts{};
    if (!member.has_bytes() || ::stat(from.c_str(), &facts) != 0) continue;
    const uint64_t time = facts.st_mtim.tv_sec * kNanoseconds + facts.st_mtim.tv_nsec;
    if (times.contains(member.path) && times[member.path] >= time) continue;
    const auto bytes = read_file_if_exists(from, UINT64_MAX);
    if (!bytes) continue;
    write_file(to, holds_own_path(from) ? replace_all(*bytes, folder.native(), kCacheMark) : *bytes,
               member.mode());
    times[member.path] = time;
    ++count;
  }
  std::string text;
  for (const auto& [path, time] : times) text += fmt::format("{} {}{}", time, path, '\0');
  if (count > 0) write_file(section / kTimesFile, text);
  return count;
}

// Unset if there is nothing in the file to keep.
std::optional<Pack> earlier_save(const Path& file, const std::string& lock, Reporter& reporter) {
  if (!fs::exists(file) || (is_file(file) && fs::file_size(file) == 0)) return std::nullopt;
  std::optional<Pack> pack;
  try {
    if (is_file(file)) pack.emplace(file);
  } catch (const Error& error) {
    if (error.code() != 0) throw;
  }
  if (!pack || pack->index().jit_lock.empty()) {
    throw Error("`{}` exists, and is not a whole file of JIT caches", file)
        .hint("remove it, or choose another name");
  }
  if (pack->index().jit_lock != lock) {
    reporter.warn(fmt::format("`{}` held the kernels of another lock; they are kept in `{}`", file,
                              move_aside(file, "saved")));
    pack.reset();
  }
  return pack;
}

// Each file appears whole, since other ranks and jobs may be reading the cache.
void install_file(const Path& from, const Path& to, const Path& folder, uint64_t time) {
  if (holds_own_path(from))
    write_file(from, replace_all(read_file(from), kCacheMark, folder.native()));
  fs::permissions(from, fs::add_perms | fs::owner_write);
  const timespec when{static_cast<time_t>(time / kNanoseconds),
                      static_cast<long>(time % kNanoseconds)};
  ::utimensat(AT_FDCWD, from.c_str(), std::array{when, when}.data(), 0);
  make_folders(to.parent_path());
  rename_path(from, to);
}

void load_section(const Pack& pack, const NodeCache& cache, Reporter& reporter) {
  const std::string start = cache.kind + "/";
  const FileLock lock = FileLock::acquire(cache.folder.native() + ".lock");
  Strings lacking;
  for (const Member& member : pack.index().members) {
    if (!member.has_bytes() || !member.path.starts_with(start)) continue;
    std::string path = member.path.substr(start.size());
    if (path != kTimesFile && !fs::exists(cache.folder / path)) lacking.push_back(std::move(path));
  }
  if (lacking.empty()) return reporter.note("The JIT caches are on the node already");
  Reporter quiet;
  const Draft draft(cache.folder.parent_path());
  pack.extract(draft.path(), quiet);
  Times times = read_times(draft.path() / cache.kind);
  std::ranges::stable_partition(lacking, std::not_fn(holds_own_path));
  for (const std::string& path : lacking)
    install_file(draft.path() / cache.kind / path, cache.folder / path, cache.folder, times[path]);
  reporter.note(fmt::format("Loaded {} of JIT caches", counted(lacking.size(), "file")));
}

}  // namespace

void save_jit_cache(const env::Generation& generation, const Path& file, Reporter& reporter) {
  const NodeCache cache = cache_of(generation);
  warn_if_redirected(cache, reporter);
  make_folders(file.parent_path());
  const FileLock lock = FileLock::acquire(file.native() + ".busy");
  Reporter quiet;
  const Draft draft(cache.folder.parent_path());
  if (const auto earlier = earlier_save(file, cache.lock, reporter))
    earlier->extract(draft.path(), quiet);
  const size_t count = take_snapshot(cache.folder, draft.path() / cache.kind);
  if (count == 0) return reporter.note("This node has no new JIT caches to save");

  Index index{.jit_lock = cache.lock, .members = members_below(draft.path())};
  const auto read = [&, members = index.members](const TarLayout::Slice& slice) {
    const Path path = draft.path() / members[slice.member].path;
    read_at(open_file(path), slice.offset, slice.bytes, path);
  };
  const uint64_t size = write_pack(std::move(index), read, file, quiet);
  reporter.note(fmt::format("Saved {} of JIT caches in {} ({})", counted(count, "new file"), file,
                            human_bytes(size)));
}

void load_jit_cache(const env::Generation& generation, const Path& file, Reporter& reporter) {
  if (!fs::exists(file))
    return reporter.note(fmt::format("There is no {} yet, so kernels will be compiled", file));
  const NodeCache cache = cache_of(generation);
  try {
    const Pack pack(file);
    const Index& index = pack.index();
    if (index.jit_lock.empty()) throw Error("the file is an environment's pack");
    if (index.jit_lock != cache.lock) throw Error("they were saved for another lock");
    if (!contains(index.members, cache.kind, &Member::path))
      throw Error("they were saved on nodes with another GPU or CPU");
    warn_if_redirected(cache, reporter);
    load_section(pack, cache, reporter);
  } catch (const Error& error) {
    reporter.warn(
        fmt::format("the JIT caches are not used, so kernels will be compiled: {}", error.what()));
  }
}

}  // namespace envctl::cluster
