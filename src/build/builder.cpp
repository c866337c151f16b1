#include "build/builder.hpp"

#include "base/hash.hpp"
#include "base/limits.hpp"
#include "build/archive.hpp"
#include "build/crates.hpp"
#include "build/inputs.hpp"
#include "build/kernels.hpp"
#include "build/plan.hpp"
#include "build/prebuilt.hpp"
#include "build/result.hpp"
#include "build/schedule.hpp"
#include "build/source.hpp"
#include "build/steps.hpp"
#include "fetch/fetch.hpp"
#include "spec/marker.hpp"
#include "store/acquire.hpp"

namespace envctl::build {
namespace {

// A lock is made before its builds, so their hashes are in the project file of whoever saved them.
// Other projects have the mirror's word.
void require_stated_hash(const std::string& key, const Path& archive, const Context& context) {
  const std::string name = build_archive_name(key);
  const Path note = archive.native() + ".sha256";
  Strings stated;
  if (const auto own = context.hashes.find(key); own != context.hashes.end()) {
    stated = own->second;
  } else if (fetch::copy_from_mirror(name + ".sha256", note, context.fetch)) {
    stated.emplace_back(trim(read_file(note)));
  }
  if (stated.empty() || contains(stated, sha256_file(archive))) return;
  throw Error("the mirror's `{}` does not match its hash", name)
      .hint("delete it there, and run `envctl mirror` again");
}

/// One pass over a lock.
class Builder {
 public:
  Builder(const Lock& lock, const Context& context)
      : lock_(lock), context_(context), entries_(lock.packages.size()) {}

  /// Brings in these records, and whatever their builds need.
  void fetch_and_build(Records wanted) {
    std::vector<Build> builds;
    Records order = build_order(lock_);
    std::ranges::reverse(order);
    for (const Record* record : order) {
      if (!contains(wanted, record) || find_prebuilt(*record) || find_build(*record)) continue;
      builds.insert(builds.begin(), {record, source_of(*record, context_), tools_for(*record)});
      wanted.insert(wanted.end(), builds[0].tools.begin(), builds[0].tools.end());
    }
    fetch_files(wanted);
    if (builds.empty()) return;
    context_.build_elsewhere ? build_elsewhere(builds) : build_here(builds);
  }

  template <typename Question>
  auto ask_backend(const Record& record, Question ask) {
    const Build build{&record, source_of(record, context_), tools_for(record)};
    fetch_and_build(build.tools);
    sandbox::warn_if_unconfined("a build's code", context_.reporter);
    JobServer jobs(budget(), context_.reporter);
    const SharedState shared{context_, jobs};
    const ObjectCache cache(lock_, record, context_);
    jobs.begin(record.name);
    return ask(record, open_environment(build, {}, cache, shared));
  }

  Entries take_entries() { return std::move(entries_); }

 private:
  struct Build {
    const Record* record;
    FileTree source;
    Records tools;
  };

  static JobServer::Budget budget() { return {usable_cpus(), usable_memory()}; }

  /// The record's prerequisites, and the manifest's ready-made packages: a toolkit is whole only
  /// with the libraries that torch brings.
  Records tools_for(const Record& record) const {
    Records tools = prerequisites_of(lock_, record);
    for (const Record& each : lock_.packages) {
      if (!each.recipe && !each.outside && !each.build_only && !contains(tools, &each)) {
        tools.push_back(&each);
      }
    }
    std::ranges::sort(tools, {}, &Record::key);
    return tools;
  }

  /// Of two builds that need each other, the first goes without the second, which is among `later`.
  BuildEnvironment open_environment(const Build& build, std::span<const Build> later,
                                    const ObjectCache& cache, const SharedState& shared) {
    std::vector<env::Package> packages;
    for (const Record* tool : build.tools) {
      if (std::ranges::find(later, tool, &Build::record) != later.end()) continue;
      const std::optional<store::Entry>& files = entry_of(*tool);
      if (files || !tool->recipe) packages.push_back({tool, files ? &*files : nullptr});
    }
    BuildEnvironment environment(lock_, *build.record, packages, cache, shared);
    if (!build.record->is_editable()) build.source.copy_to(environment.source());
    vendor_crates(*build.record, environment, context_);
    return environment;
  }

  std::optional<store::Entry>& entry_of(const Record& record) {
    return entries_.at(static_cast<size_t>(&record - lock_.packages.data()));
  }

  bool find_prebuilt(const Record& record) {
    if (!record.prebuilt) return false;
    PrebuiltWheel wheel = *record.prebuilt;
    entry_of(record) = fetch_prebuilt(wheel, context_);
    if (entry_of(record)) return true;
    if (context_.is_locked) {
      throw Error("cannot get the locked wheel `{}`", wheel.file)
          .hint(
              "put it in a mirror with `envctl mirror`, or leave out `--locked` to build {} from "
              "its source",
              record.name);
    }
    context_.reporter.warn(
        fmt::format("cannot get the locked wheel `{}`, so {} is built from its source", wheel.file,
                    record.name));
    return false;
  }

  bool find_build(const Record& record) {
    const std::string key = result_key(lock_, record, context_.fetch);
    std::optional<store::Entry>& entry = entry_of(record);
    entry = context_.store.find(key);
    if (entry || record.is_editable() || context_.fetch.mirror.empty()) return entry.has_value();
    const TempFolder scratch = context_.store.scratch();
    const Path archive = scratch.path() / "build.tar.zst";
    if (fetch::copy_from_mirror(build_archive_name(key), archive, context_.fetch)) {
      require_stated_hash(key, archive, context_);
      entry = with_context(fmt::format("the mirror's `{}`", build_archive_name(key)),
                           [&] { return context_.store.add_archive(key, archive); });
    }
    return entry.has_value();
  }

  void fetch_files(const Records& wanted) {
    Records ready_made;
    std::vector<Record> copies;
    for (const Record& record : lock_.packages) {
      if (record.recipe || record.file.empty() || !contains(wanted, &record)) continue;
      ready_made.push_back(&record);
      copies.push_back(record);
    }
    auto fetched = store::acquire(context_.store, copies, context_.fetch, context_.reporter);
    for (size_t i = 0; i < fetched.size(); ++i) entry_of(*ready_made[i]) = std::move(fetched[i]);
  }

  Path compiler_cache_for(const std::vector<Build>& builds) const {
    const auto compiles = [&](const Build& each) {
      return compiles_with(lock_, *each.record, "gcc");
    };
    return context_.compiler_cache && std::ranges::any_of(builds, compiles)
               ? context_.compiler_cache()
               : Path();
  }

  void build_here(const std::vector<Build>& builds) {
    WorkFolder::clear_abandoned();
    sandbox::warn_if_unconfined("a build's code", context_.reporter);
    const std::stop_source stop;
    const Path compiler_cache = compiler_cache_for(builds);
    JobServer jobs(budget(), context_.reporter);
    const SharedState shared{context_, jobs, compiler_cache, stop.get_token()};
    const auto needs = [&](size_t i, size_t j) {
      return contains(builds[i].tools, builds[j].record);
    };
    const auto work = [&](size_t i) {
      try {
        build(builds[i], std::span(builds).subspan(i + 1), shared);
      } catch (Error& error) {
        error.add_context("cannot build " + builds[i].record->label());
        if (error.kind() != Error::Kind::failed || error.code() != 0) throw;
        throw std::move(error).about(builds[i].record->name).with_kind(Error::Kind::failed_build);
      }
    };
    // A build script that imports torch takes about this much, beside its compilers.
    constexpr uint64_t kScriptMemory = uint64_t{4} << 30;
    run_in_dependency_order(builds.size(), needs, work, usable_jobs(kScriptMemory), stop);
  }

  // The other node may have no network, so the compiler cache and the crates are fetched here.
  void build_elsewhere(const std::vector<Build>& builds) {
    compiler_cache_for(builds);
    Strings names;
    for (const Build& each : builds) {
      names.push_back(each.record->name);
      if (each.record->recipe->crates.empty()) continue;
      JobServer jobs(budget(), context_.reporter);
      open_environment(each, builds, ObjectCache(lock_, *each.record, context_), {context_, jobs});
    }
    context_.build_elsewhere(lock_, names);
    context_.store.refresh();
    for (const Build& each : builds) {
      if (find_build(*each.record)) continue;
      throw Error("{} was built on another node, but is not in the store", each.record->label())
          .hint("set ENVCTL_CACHE to a directory that both nodes share and can write");
    }
  }

  void build(const Build& build, std::span<const Build> later, const SharedState& shared) {
    const Record& record = *build.record;
    const ObjectCache cache(lock_, record, context_);
    std::optional<store::Entry>& entry = entry_of(record);
    entry = context_.store.find(result_key(lock_, record, context_.fetch));
    if (entry) return;

    const BuildEnvironment environment = open_environment(build, later, cache, shared);
    const uint64_t seconds = estimate_seconds(lock_, record).value_or(0);
    context_.reporter.note(fmt::format("Building {}{} (log: {})", record.label(),
                                       seconds >= 120 ? ", " + rough_duration(seconds) : "",
                                       environment.log()));
    shared.jobs.begin(record.name);
    const ExtensionDates before =
        record.is_editable() ? backdate_extensions(environment.source()) : ExtensionDates();
    apply_patches(*record.recipe, environment);
    const Path result = environment.own_folder() / "result";
    gather_result(record, environment, run_steps(record, environment), before, result);
    const uint64_t compiled = shared.jobs.end(record.name);
    if (environment.wants_kernels() &&
        has_unused_kernels(record, build.source, FileTree::of_folder(result)))
      write_file(result / dist_info_in(result) / kNoKernelsFile, "");
    entry = context_.store.produce(result_key(lock_, record, context_.fetch), [&](const Path& to) {
      FileTree::of_folder(result).copy_to(to);
    });
    // A local source will be edited and built again; objects count against the quota of files.
    if (record.source() != Source::path) cache.clear();
    if (compiled != 0) {
      context_.reporter.note(
          fmt::format("Built {} ({})", record.label(), counted(compiled, "file")));
    }
  }

  const Lock& lock_;
  const Context& context_;
  Entries entries_;
};

}  // namespace

Entries fetch_and_build(const Lock& lock, const Context& context) {
  Records wanted;
  for (const Record& record : lock.packages) {
    if (!record.build_only) wanted.push_back(&record);
  }
  Builder builder(lock, context);
  builder.fetch_and_build(std::move(wanted));
  return builder.take_entries();
}

Strings fetch_and_build_named(const Lock& lock, const Strings& names, const Context& context) {
  Records wanted;
  for (const Record& record : lock.packages) {
    if (contains(names, record.name)) wanted.push_back(&record);
  }
  Builder builder(lock, context);
  builder.fetch_and_build(std::move(wanted));
  Strings keys;
  for (const auto& entry : builder.take_entries()) {
    if (entry) keys.push_back(entry->key);
  }
  for (const Record& record : lock.packages) {
    if (!record.recipe || record.is_editable()) continue;
    const std::string key = record.prebuilt ? record.prebuilt->sha256 : build_key(lock, record);
    if (!contains(keys, key) && context.store.has(key)) keys.push_back(key);
  }
  return keys;
}

WheelMetadata built_metadata(const Lock& lock, const Record& record, const Context& context) {
  return Builder(lock, context).ask_backend(record, ask_backend_for_metadata);
}

Strings backends_needs(const Lock& lock, const Record& record, const Context& context) {
  return Builder(lock, context).ask_backend(record, ask_backend_for_needs);
}

std::optional<std::string> save_builds(const Lock& lock, const Path& folder,
                                       const Context& context) {
  const auto lacks_build = [&](const Record& record) {
    if (record.prebuilt && is_file(folder / prebuilt_name(*record.prebuilt))) return false;
    return record.recipe && !record.is_editable() && !record.build_only &&
           !is_file(folder / build_archive_name(build_key(lock, record)));
  };
  for (const Record& record : lock.packages) {
    if (record.prebuilt && !is_file(folder / prebuilt_name(*record.prebuilt))) {
      download_prebuilt(*record.prebuilt, folder / prebuilt_name(*record.prebuilt), context);
    }
    if (record.source() == Source::git && !is_file(folder / tree_archive_name(record)))
      write_archive(source_of(record, context), folder / tree_archive_name(record));
  }
  const auto first = std::ranges::find_if(lock.packages, lacks_build);
  if (first == lock.packages.end()) return std::nullopt;
  if (lock.arch() != kHostArch) return first->label();
  const Entries entries = fetch_and_build(lock, context);
  for (size_t i = 0; i < entries.size(); ++i) {
    if (!lacks_build(lock.packages[i])) continue;
    const Path archive = folder / build_archive_name(build_key(lock, lock.packages[i]));
    remove_tree(archive.native() + ".sha256");
    write_archive(FileTree::of_entry(*entries[i]), archive);
  }
  return std::nullopt;
}

}  // namespace envctl::build
