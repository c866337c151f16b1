#include "base/json.hpp"
#include "fetch/clients.hpp"
#include "fetch/fetch.hpp"
#include "ops/curate.hpp"
#include "ops/measure.hpp"
#include "store/acquire.hpp"

namespace envctl::ops {
namespace {

// The client's answer, rather than each package's own index.json: conda-forge corrects
// dependencies after release, and only its index has the corrections.
Json ask_conda(const std::vector<Requirement>& wanted, const Path& unused_prefix) {
  Command conda = fetch::require_conda();
  conda.argv.insert(conda.argv.end(),
                    {"create", "--dry-run", "--json", "--yes", "--prefix", unused_prefix.native(),
                     "--override-channels", "--channel", "conda-forge"});
  for (const Requirement& each : wanted)
    conda.argv.push_back(each.str().substr(kCondaPrefix.size()));
  const Outcome outcome = run(conda);
  if (!outcome.ok()) {
    throw Error("conda-forge has no solution for {}{}", fmt::join(to_strings(wanted), ", "),
                quote_tail(fetch::redact(outcome.out + outcome.err), 12))
        .hint("check the names and versions with your conda client's `search`");
  }
  return parse_json(outcome.out, conda.argv[0]).at("actions");
}

// Virtual packages (`__glibc`, `__cuda`) are left out: the target's facts are measured instead.
std::vector<Dependency> conda_dependencies(const Json& package, const char* key) {
  std::vector<Dependency> dependencies;
  if (!package.contains(key)) return dependencies;
  for (const Json& item : package.at(key)) {
    const auto spec = item.get<std::string>();
    if (spec.starts_with("__")) continue;
    dependencies.push_back({Requirement::parse(fmt::format("{}{}", kCondaPrefix, spec)), ""});
  }
  std::ranges::sort(dependencies, {},
                    [](const Dependency& each) { return each.requirement.str(); });
  return dependencies;
}

Record conda_record(const Json& package) {
  return {.name = package.at("name").get<std::string>(),
          .version = Version::parse(package.at("version").get<std::string>()),
          .build = package.at("build").get<std::string>(),
          .source = Source::conda_forge,
          .file = package.at("fn").get<std::string>(),
          .sha256 = package.at("sha256").get<std::string>(),
          .size = package.at("size").get<uint64_t>(),
          .depends = conda_dependencies(package, "depends"),
          .constrains = conda_dependencies(package, "constrains")};
}

// Conda's `pytorch` is pip's `torch`. Conda knows nothing of extras, so those come from here too.
void add_distributions(Record& record, const store::Entry& entry) {
  for (const store::Member& member : entry.members) {
    const auto [site, name] = split_once(member.path, "site-packages/");
    if (!(site.empty() || glob_match("lib/python*/", site)) ||
        !(glob_match("*.dist-info/METADATA", name) || glob_match("*.egg-info/PKG-INFO", name))) {
      continue;
    }
    const auto metadata = WheelMetadata::parse(read_file(entry.root / member.path));
    // Builds from a git tree carry a suffix, such as 2.5.1.post303, that pins on PyPI do not
    // expect.
    const bool same_release = metadata.version.shares_release(record.version, 3);
    record.provides.push_back({metadata.name, same_release ? record.version : metadata.version});
    for (Dependency& each : wheel_dependencies(record.file, metadata)) {
      if (contains(each.requirement.marker, "extra")) record.depends.push_back(std::move(each));
    }
  }
}

}  // namespace

void curate_from_conda(Curator& curator, const std::vector<Requirement>& wanted) {
  const TempFolder scratch = curator.store().scratch();
  const Json actions = ask_conda(wanted, scratch.path() / "prefix");
  std::vector<Record> records;
  // micromamba describes every package under LINK; conda does so only under FETCH.
  for (const char* action : {"LINK", "FETCH"}) {
    for (const Json& package : actions.value(action, Json::array())) {
      if (!package.contains("fn")) continue;
      Record record = conda_record(package);
      if (contains(curator.manifest().records, record.file, &Record::file) ||
          contains(records, record.file, &Record::file)) {
        continue;
      }
      if (curator.curation().with_dependencies ||
          contains(wanted, record.key(), &Requirement::name)) {
        records.push_back(std::move(record));
      }
    }
  }
  const auto entries = store::acquire(curator.store(), records, {}, curator.reporter());
  for (size_t i = 0; i < records.size(); ++i) {
    with_context(records[i].file, [&] { add_distributions(records[i], entries[i]); });
    curator.save(std::move(records[i]), entries[i]);
  }
}

}  // namespace envctl::ops
