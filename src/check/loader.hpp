// A model of glibc's dynamic loader. It maps nothing for execution and runs no code.
//
// A name is matched first against what the process has loaded, by name and by soname, so the first
// copy of a library serves everyone. Otherwise it is searched for in:
//
//   1. the RPATH of the object that asks, of the object that needed that one, and so on up to the
//      program; all of this is skipped if the asker has a RUNPATH, and dlopen cuts the chain;
//   2. the library path;
//   3. the asker's own RUNPATH;
//   4. ld.so.cache, and then the default folders.
//
// A file of another class is passed over, but a damaged one ends the search. Dependencies load
// breadth first. A symbol is then sought in the global scope (the program, preloads, what they
// need, and whatever was opened with RTLD_GLOBAL) and in the tree under the object being opened.
//
// Unlike the real loader this one carries on after a fault, so that one run shows them all.
#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "check/elf_cache.hpp"
#include "check/host_paths.hpp"

namespace envctl::check {

/// How a file was found.
enum class Route { path, preload, rpath, library_path, runpath, cache, default_folder };

/// A library in a process.
struct Loaded {
  const Library* file = nullptr;
  std::string path;
  std::string name;  ///< What was asked for.
  Route route = Route::path;
  const Loaded* route_owner = nullptr;  ///< Whose RPATH or RUNPATH led to it.
  const Loaded* parent = nullptr;       ///< Who needed it first; null for what was opened.
  const Loaded* root = nullptr;         ///< The program or dlopen that brought it in.
  std::vector<const Loaded*> needs;
  std::vector<std::string_view> unmet_needs;
  /// See `HostPaths::assumes`.
  std::vector<std::string_view> assumed_needs;

  const elf::Object& object() const { return *file->object; }
};

using Scope = std::vector<const Loaded*>;

struct Fault {
  enum class Type { missing_library, bad_file, missing_version, undefined_symbols, static_tls };

  Type type;
  /// Who asked; null if the fault is with the very file being opened.
  const Loaded* object = nullptr;
  /// The library or the version that is missing.
  std::string name;
  /// The bad file, or the library that lacks the version.
  const Loaded* culprit = nullptr;
  std::vector<elf::Symbol> symbols;
};

/// What one start or dlopen did.
struct Load {
  const Loaded* root = nullptr;  ///< Null if it could not be loaded at all.
  Scope added;
  Scope scope;  ///< Where their symbols were sought, in order.
  std::vector<Fault> faults;
};

/// The state of one process. Copy it to try something out.
struct Process {
  const Loaded* program = nullptr;
  Scope global;
  std::unordered_map<std::string_view, const Loaded*> by_name;
  std::unordered_map<const Library*, const Loaded*> by_file;
  /// How much of the reserve of static TLS `dlopen` has given out.
  uint64_t static_tls = 0;
};

enum class Visibility { local, global };

class Loader {
 public:
  /// `library_path` is as in LD_LIBRARY_PATH, split. `cpu` is a level such as "x86-64-v3".
  Loader(ElfCache& elf_cache, HostPaths host, Strings library_path, std::string cpu = "");

  /// Runs a program, whose path must have no links in it. Its calls are bound lazily. `loader`
  /// replaces the dynamic loader that it names.
  Load start(Process& process, const std::string& program, const Strings& preloads,
             std::string_view loader = "");
  /// dlopen with RTLD_NOW, as Python and ctypes call it, from `caller` or else from the program.
  Load open(Process& process, const std::string& name, Visibility visibility = Visibility::local,
            const Loaded* caller = nullptr);

  /// Finds and loads the files that `open` would, and links nothing.
  Load map(Process& process, const std::string& name);

  /// Takes the value of GLIBC_TUNABLES.
  void apply_tunables(std::string_view tunables);
  uint64_t static_tls_reserve() const { return static_tls_reserve_; }
  const HostPaths& host() const { return host_; }

 private:
  const Loaded* require(Process& process, std::string_view name, const Loaded& asker,
                        const Loaded* parent, Load& load);
  const Loaded* admit(Process& process, Loaded found, Load& load);
  Scope load_needs(Process& process, Scope tree, Load& load);
  void link(const Process& process, Load& load, bool lazy);
  void allocate_static_tls(Process& process, Load& load) const;
  bool is_assumed(const Loaded& object, const elf::Symbol& symbol);
  void bind(const Loaded& object, Load& load, bool lazy);

  std::optional<Loaded> search(const Process& process, std::string_view name, const Loaded& asker);
  const Strings& folders_of(std::string_view list, const Loaded& owner);
  void add_folder(Strings& folders, const std::string& folder) const;
  std::string expand(std::string_view text, const Loaded& owner) const;

  ElfCache& elf_cache_;
  HostPaths host_;
  ElfCache stand_ins_;
  Strings library_path_;
  std::string cpu_;
  /// glibc's default, with the most that the alignment of the first block adds to it.
  uint64_t static_tls_reserve_ = 1664 + 63;
  Strings library_folders_;
  std::deque<Loaded> arena_;
  /// The folders of each RPATH and RUNPATH, by origin and text.
  std::unordered_map<std::string, Strings> folder_lists_;
  /// For a library that linked, the files that gave it its symbols. It links again in any scope
  /// that holds them, which saves most lookups: a package's modules share most of their trees.
  std::unordered_map<const Library*, std::vector<const Library*>> providers_;
};

}  // namespace envctl::check
