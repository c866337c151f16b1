#include "build/builder.hpp"

#include "base/hash.hpp"
#include "base/lock.hpp"
#include "build/archive.hpp"
#include "build/inputs.hpp"
#include "build/result.hpp"
#include "build/source.hpp"
#include "build/steps.hpp"
#include "fetch/fetch.hpp"
#include "model/marker.hpp"
#include "store/acquire.hpp"

namespace envctl::build {
namespace {

// An editable build names its folder and leaves its extensions there, so it serves only while they
// are as it left them.
std::string result_key(const Lock& lock, const Record& record, const Context& context) {
  std::string key = build_key(lock, record);
  if (!record.editable) return key;
  const Path folder = local_path(record, context.fetch);
  std::string state = folder.native();
  for (const Path& each : extensions_in(folder)) state += each.native() + sha256_file(each);
  return key + "-" + sha256(state).substr(0, 16);
}

std::string build_archive_name(const std::string& key) {
  return fmt::format("builds/{}.tar.zst", key);
}

/// One pass over a lock.
class Builder {
 public:
  Builder(const Lock& lock, const Context& context)
      : lock_(lock), context_(context), entries_(lock.packages.size()) {}

  /// Brings in these records, and whatever their builds need.
  void supply(Records wanted) {
    std::vector<std::pair<const Record*, Tree>> builds;
    Records order = build_order(lock_);
    std::ranges::reverse(order);
    for (const Record* record : order) {
      if (!contains(wanted, record) || find_build(*record)) continue;
      builds.emplace(builds.begin(), record, source_of(*record, context_));
      const Records needed = tools_for(*record);
      wanted.insert(wanted.end(), needed.begin(), needed.end());
    }
    fetch_files(wanted);
    for (const auto& [record, source] : builds) {
      with_context("cannot build " + record->label(), [&] { build(*record, source); });
    }
  }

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

  Workshop open_workshop(const Record& record, const Tree& source) {
    std::vector<env::Package> packages;
    for (const Record* tool : tools_for(record)) {
      const std::optional<store::Entry>& files = entry_of(*tool);
      // Of two builds that need each other, the first goes without the second.
      if (files || !tool->recipe) packages.push_back({tool, files ? &*files : nullptr});
    }
    const Path log = context_.store.cache_folder("logs") / (build_key(lock_, record) + ".log");
    Workshop workshop(lock_, record, packages, context_, log);
    if (!record.editable) source.copy_to(workshop.source());
    return workshop;
  }

  Entries take_entries() { return std::move(entries_); }

 private:
  std::optional<store::Entry>& entry_of(const Record& record) {
    return entries_.at(static_cast<size_t>(&record - lock_.packages.data()));
  }

  bool find_build(const Record& record) {
    const std::string key = result_key(lock_, record, context_);
    std::optional<store::Entry>& entry = entry_of(record);
    entry = context_.store.find(key);
    if (entry || record.editable || context_.fetch.mirror.empty()) return entry.has_value();
    const TempFolder scratch = context_.store.scratch();
    const Path archive = scratch.path() / "build.tar.zst";
    if (fetch::copy_from_mirror(build_archive_name(key), archive, context_.fetch)) {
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

  void build(const Record& record, const Tree& source) {
    const FileLock turn =
        FileLock::acquire(context_.store.lock_path(build_key(lock_, record) + ".turn"), [&] {
          context_.reporter.note(fmt::format("Waiting for another build of {}", record.label()));
        });
    std::optional<store::Entry>& entry = entry_of(record);
    entry = context_.store.find(result_key(lock_, record, context_));
    if (entry) return;

    const Workshop workshop = open_workshop(record, source);
    context_.reporter.note(fmt::format("Building {} (log: {})", record.label(), workshop.log()));
    apply_patches(*record.recipe, workshop);
    const Path result = workshop.folder() / ".envctl/result";
    gather_result(record, workshop, run_steps(record, workshop), result);
    entry = context_.store.produce(result_key(lock_, record, context_),
                                   [&](const Path& to) { Tree::of_folder(result).copy_to(to); });
    if (record.outside) warn_of_unlocked_needs(record, *entry);
  }

  // The lock has what the sdist said of itself where it was made; `setup.py` may say more here.
  void warn_of_unlocked_needs(const Record& record, const store::Entry& entry) const {
    const Path file = entry.root / store::dist_info_of(entry) / "METADATA";
    for (const std::string& text : WheelMetadata::parse(read_file(file)).requires_dist) {
      const Requirement wanted = Requirement::parse(text);
      if (!marker_holds(wanted.marker, *lock_.version_of("python"))) continue;
      if (!closure_of(lock_, {wanted.name}).empty() || !lock_.base.empty()) continue;
      context_.reporter.warn(
          fmt::format("{} needs `{}`, which its source did not declare; add that to the project",
                      record.label(), wanted.name));
    }
  }

  const Lock& lock_;
  const Context& context_;
  Entries entries_;
};

}  // namespace

Entries supply(const Lock& lock, const Context& context) {
  Records wanted;
  for (const Record& record : lock.packages) {
    if (!record.build_only) wanted.push_back(&record);
  }
  Builder builder(lock, context);
  builder.supply(std::move(wanted));
  return builder.take_entries();
}

WheelMetadata built_metadata(const Lock& lock, const Record& record, const Context& context) {
  Builder builder(lock, context);
  const Tree source = source_of(record, context);
  builder.supply(builder.tools_for(record));
  return ask_backend_for_metadata(*record.recipe, builder.open_workshop(record, source));
}

void save_builds(const Lock& lock, const Path& folder, const Context& context) {
  const auto save = [&](const std::string& name, const std::function<Tree()>& tree) {
    if (!is_file(folder / name)) write_archive(tree(), folder / name);
  };
  const auto lacks_build = [&](const Record& record) {
    return record.recipe && !record.editable && !record.build_only &&
           !is_file(folder / build_archive_name(build_key(lock, record)));
  };
  for (const Record& record : lock.packages) {
    if (record.source != Source::git) continue;
    save(tree_archive_name(record), [&] { return source_of(record, context); });
  }
  if (std::ranges::none_of(lock.packages, lacks_build)) return;
  const Entries entries = supply(lock, context);
  for (size_t i = 0; i < entries.size(); ++i) {
    if (!lacks_build(lock.packages[i])) continue;
    save(build_archive_name(entries[i]->key), [&] { return Tree::of_entry(*entries[i]); });
  }
}

}  // namespace envctl::build
