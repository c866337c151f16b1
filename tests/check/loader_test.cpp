// Random graphs of libraries, loaded both by the model and by the real loader.
#include "check/loader.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <random>
#include <set>

#include "base/process.hpp"
#include "support/elf_writer.hpp"
#include "support/testing.hpp"

namespace envctl::check {
namespace {

using namespace testing;

constexpr const char* kScriptVariable = "LOADER_TEST_SCRIPT";

// This program is also the real process. Given a script, it opens each `g:PATH` globally and each
// `l:PATH` locally, prints "ok" and all that is loaded after each, and exits before main.
[[maybe_unused]] const bool kPlayed = [] {
  const auto script = variable(kScriptVariable);
  if (!script) return false;
  for (const std::string_view step : split_words(*script)) {
    const int visibility = step[0] == 'g' ? RTLD_GLOBAL : RTLD_LOCAL;
    if (step != "start" && !::dlopen(std::string(step.substr(2)).c_str(), RTLD_NOW | visibility))
      break;
    ::dprintf(STDOUT_FILENO, "ok");
    const auto print = [](dl_phdr_info* info, size_t, void*) {
      return ::dprintf(STDOUT_FILENO, " %s", info->dlpi_name) < 0 ? 1 : 0;
    };
    ::dl_iterate_phdr(print, nullptr);
    ::dprintf(STDOUT_FILENO, "\n");
  }
  ::_exit(0);
}();

/// The graph's files that are loaded after each step that succeeds.
using History = std::vector<std::set<std::string>>;

class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed)
      : random_(seed), root_(fs::canonical(folder_.path()).string()) {
    for (int library = 0; library < kNames; ++library) {
      for (int place = 0; place < kFolders; ++place) {
        if (chance(75)) write_file(folder(place) + "/" + name(library), contents(library));
      }
    }
    while (chance(55)) library_path_.push_back(folder(pick(kFolders)));
    if (chance(15)) preloads_.push_back(chance(50) ? any_path() : name(pick(kNames)));
    for (int step = 0; step < 3; ++step) steps_.push_back((chance(35) ? "g:" : "l:") + any_path());
  }

  History really() const {
    const Outcome outcome =
        run({.argv = {program_},
             .variables =
                 Variables{{kScriptVariable, fmt::format("start {}", fmt::join(steps_, " "))},
                           {"LD_LIBRARY_PATH", fmt::format("{}", fmt::join(library_path_, ":"))},
                           {"ASAN_OPTIONS", "verify_asan_link_order=0"},  // It minds preloads.
                           {"LD_PRELOAD", fmt::format("{}", fmt::join(preloads_, ":"))}}});
    History history;
    for (const std::string_view line : split_lines(outcome.out)) {
      auto& loaded = history.emplace_back();
      for (const std::string_view path : split_words(line)) note(loaded, std::string(path));
    }
    return history;
  }

  History in_model(std::map<Fault::Type, int>& faults) const {
    ElfCache elf_cache;
    Loader loader(elf_cache, HostPaths::read(), library_path_);
    Process process;
    History history;
    Load load = loader.start(process, program_, preloads_);
    for (size_t step = 0; load.faults.empty(); ++step) {
      auto& loaded = history.emplace_back();
      for (const auto& [file, object] : process.by_file) note(loaded, object->path);
      if (step == steps_.size()) return history;
      load = loader.open(process, steps_[step].substr(2),
                         steps_[step][0] == 'g' ? Visibility::global : Visibility::local);
    }
    ++faults[load.faults.front().type];
    return history;
  }

 private:
  static constexpr int kNames = 5;
  static constexpr int kFolders = 3;

  int pick(int count) { return static_cast<int>(random_() % count); }
  bool chance(int percent) { return pick(100) < percent; }
  static std::string name(int library) { return fmt::format("librandom{}.so", library); }
  std::string folder(int place) const { return fmt::format("{}/d{}", root_, place); }

  std::string any_path() {
    const int library = pick(kNames);
    std::string path = folder(pick(kFolders)) + "/" + name(library);
    if (!is_file(path)) write_file(path, contents(library));
    return path;
  }

  std::string search_list() {
    Strings entries;
    do {
      const Strings forms = {"$ORIGIN", fmt::format("${{ORIGIN}}/../d{}", pick(kFolders)),
                             folder(pick(kFolders))};
      entries.push_back(forms[pick(3)]);
    } while (chance(55));
    return fmt::format("{}", fmt::join(entries, ":"));
  }

  std::string contents(int library) {
    if (chance(2)) return std::string(100, '#');
    // Like any real library, each has a version table, if only for libc.
    ElfSpec spec{.soname = chance(85)   ? name(library)
                           : chance(50) ? name(pick(kNames))
                                        : "",
                 .needed = {"libc.so.6"},
                 .imports = {{"stderr", kHostArch == Arch::x86_64 ? "GLIBC_2.2.5" : "GLIBC_2.17",
                              "libc.so.6"}},
                 .gnu_hash = chance(70),
                 .foreign = chance(4)};
    if (chance(60)) spec.rpath = search_list();
    if (chance(35)) spec.runpath = search_list();
    const bool versioned = chance(60);
    for (const char* version : {"V1", "V2"}) {
      if (chance(8)) continue;
      spec.exports.push_back({.name = fmt::format("symbol_{}_of_{}", version, library),
                              .version = versioned && chance(90) ? version : "",
                              .hidden = chance(10)});
    }
    for (int other = 0; other < kNames; ++other) {
      // Mostly downwards, so that trees are deep; now and then a cycle.
      const bool linked = other != library && chance(other > library ? 40 : 4);
      if (linked) spec.needed.push_back(name(other));
      if (other == library || !chance(linked ? 70 : 6)) continue;
      const std::string version = chance(50) ? "V1" : "V2";
      spec.imports.push_back({fmt::format("symbol_{}_of_{}", version, other),
                              linked && chance(50) ? version : "", name(other), chance(15)});
    }
    return write_elf(spec);
  }

  void note(std::set<std::string>& loaded, const std::string& path) const {
    if (path.starts_with(root_)) loaded.insert(fs::canonical(path).string());
  }

  std::mt19937 random_;
  TempFolder folder_;
  std::string root_;
  std::string program_ = fs::canonical("/proc/self/exe").string();
  Strings library_path_, preloads_, steps_;
};

TEST(Loader, AgreesWithTheRealOneOnRandomGraphs) {
  const uint64_t graphs = parse_number(variable("LOADER_TEST_GRAPHS").value_or("")).value_or(400);
  std::map<Fault::Type, int> faults;
  uint64_t healthy = 0;
  for (unsigned seed = 0; seed < graphs; ++seed) {
    const RandomGraph graph(seed);
    const History real = graph.really();
    ASSERT_EQ(graph.in_model(faults), real) << "seed " << seed;
    healthy += real.size() == 4 ? 1 : 0;
  }
  // The graphs prove little unless they end in every way.
  EXPECT_EQ(faults.size(), 4);
  EXPECT_GT(healthy, graphs / 10);
}

}  // namespace
}  // namespace envctl::check
