#include "providers/site_releases.hpp"

#include "base/hash.hpp"
#include "catalog/measure.hpp"
#include "fetch/mirror.hpp"
#include "providers/release_history.hpp"
#include "spec/wheel.hpp"
#include "store/acquire.hpp"

namespace envctl::providers {
namespace {

Record record_of_wheel(const Path& file, const Manifest& manifest, const store::Store& store) {
  const std::string hash = sha256_file(file), name = file.filename().native();
  const WheelMetadata metadata = catalog::metadata_of_wheel(store.add_archive(hash, file));
  Record record{.name = metadata.name,
                .version = metadata.version,
                .arch = manifest.arch(),
                .file = name,
                .sha256 = hash,
                .size = fs::file_size(file),
                .outside = true,
                .depends = catalog::wheel_dependencies(name, metadata, manifest.arch()),
                .extras = metadata.extras,
                .glibc = WheelName::parse(name).glibc()};
  manifest.apply_rules(record);
  return record;
}

}  // namespace

resolve::Shortage find_shortage(const Lock& lock, const Manifest& manifest,
                                const build::Context& context) {
  fetch::Mirror mirror(context.fetch);
  std::vector<Record> absent = store::missing(context.store, lock.packages);
  std::erase_if(absent, [&](const Record& each) {
    return !manifest.is_mere_preference(each) || mirror.holds(each);
  });
  std::vector<Capability> releases;
  releases.reserve(absent.size());
  for (const Record& each : absent) releases.push_back({each.name, each.version});
  const auto on_indexes = IndexHistory(lock, manifest, context).find(releases);
  resolve::Shortage shortage;
  for (const Record& each : absent) {
    const auto release = std::ranges::find(on_indexes, each.name, &clients::IndexRelease::name);
    if (release == on_indexes.end() ||
        !contains(release->files, each.file, &clients::IndexFile::name))
      shortage.names.push_back(each.name);
  }
  for (const Path& file : mirror.wheels()) {
    const WheelName wheel = WheelName::parse(file.filename().native());
    if (contains(shortage.names, wheel.name) && wheel.runs_on(manifest.arch()))
      shortage.substitutes.push_back(with_context(
          file.native(), [&] { return record_of_wheel(file, manifest, context.store); }));
  }
  return shortage;
}

}  // namespace envctl::providers
