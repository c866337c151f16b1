#include "ops/pylock.hpp"

#include "base/hash.hpp"
#include "cluster/exports.hpp"
#include "providers/release_history.hpp"
#include "sync/assemble.hpp"

namespace envctl::ops {
namespace {

class PylockWriter {
 public:
  PylockWriter(const sync::Workspace& workspace, const Path& folder)
      : workspace_(workspace), folder_(folder) {}

  TomlWriter& out() { return out_; }

  void add_by_place(const Record& record) {
    out_.array_table("packages").text("name", record.name);
    if (record.source() == Source::git) {
      std::vector<std::pair<std::string, std::string>> vcs{
          {"type", "git"},
          {"url", cluster::repository_url(record, workspace_.folder())},
          {"commit-id", record.git().commit}};
      if (!record.subdirectory().empty()) vcs.emplace_back("subdirectory", record.subdirectory());
      out_.assign("vcs", toml_inline_table(vcs));
      return;
    }
    const Path place = workspace_.resolve(record.location());
    if (is_folder(place)) {
      out_.assign("directory", fmt::format("{{ path = {}{} }}", toml_string(relative(place)),
                                           record.is_editable() ? ", editable = true" : ""));
    } else {
      out_.text("version", record.version.str())
          .assign("archive", table_of({.sha256 = record.sha256, .path = place}));
    }
  }

  void add_release(const clients::IndexRelease& release, const clients::IndexFile& file) {
    out_.array_table("packages").text("name", release.name).text("version", release.version.str());
    if (file.name.ends_with(".whl")) {
      out_.list("wheels", {table_of(file)});
    } else {
      out_.assign("sdist", table_of(file));
    }
  }

 private:
  std::string relative(const Path& path) const {
    return is_within(path, workspace_.folder()) ? path.lexically_relative(folder_).native()
                                                : path.native();
  }

  std::string table_of(const clients::IndexFile& file) const {
    const bool is_local = !file.path.empty();
    return fmt::format(
        "{{ {} = {}, hashes = {{ sha256 = {} }} }}", is_local ? "path" : "url",
        toml_string(is_local ? relative(file.path) : file.url),
        toml_string(file.sha256.empty() && is_local ? sha256_file(file.path) : file.sha256));
  }

  const sync::Workspace& workspace_;
  const Path& folder_;
  TomlWriter out_;
};

// The very file that is locked; for a conda package, the best one of the same release.
const clients::IndexFile* file_for(const Record& record, const clients::IndexRelease& release) {
  if (record.source() == Source::conda_forge) return &release.files.front();
  const auto found = std::ranges::find_if(release.files, [&](const clients::IndexFile& each) {
    return each.sha256.empty() ? each.name == record.file : each.sha256 == record.sha256;
  });
  return found != release.files.end() ? &*found : nullptr;
}

}  // namespace

std::string format_pylock(const sync::Workspace& workspace, const Lock& lock, const Path& folder) {
  std::map<std::string, const Record*> records;
  std::vector<Capability> releases;
  for (const Record& record : lock.packages) {
    if (record.build_only || record.source() == Source::base) continue;
    for (const Capability& each : record.distributions()) {
      records[each.name] = &record;
      if (record.location().empty()) releases.push_back(each);
    }
  }
  const sync::Workspace with_indexes = workspace.for_lock(lock);
  const Version python = *lock.version_of("python");
  providers::IndexHistory indexes(lock, workspace.manifest_of(lock),
                                  sync::build_context(with_indexes));
  const std::vector<clients::IndexRelease> found = indexes.find(releases);

  PylockWriter writer(with_indexes, folder);
  writer.out()
      .text("lock-version", "1.0")
      .strings("environments", {fmt::format("sys_platform == 'linux' and platform_machine == '{}'",
                                            names_of(lock.arch()).machine)})
      .text("requires-python", fmt::format("=={}.*", python.leading(2)))
      .text("created-by", "envctl");
  if (records.empty()) writer.out().assign("packages", "[]");
  Strings from_conda, left_out;
  for (const auto& [name, record] : records) {
    if (!record->location().empty()) {
      writer.add_by_place(*record);
      continue;
    }
    const auto release = std::ranges::find(found, name, &clients::IndexRelease::name);
    const clients::IndexFile* file = release != found.end() ? file_for(*record, *release) : nullptr;
    if (file == nullptr && record->source() != Source::conda_forge) {
      throw Error("no index that can be reached has the locked file `{}`", record->file)
          .hint("pylock.toml needs its address; with no network, use `envctl export requirements`");
    }
    if (file != nullptr) writer.add_release(*release, *file);
    if (record->source() == Source::conda_forge)
      (file != nullptr ? from_conda : left_out).push_back(name);
  }
  std::erase(from_conda, "pip");
  if (!from_conda.empty()) {
    workspace.reporter().warn(fmt::format(
        "the lock takes these from conda-forge, and the file names the index's builds, which may "
        "need further packages: {}",
        fmt::join(from_conda, ", ")));
  }
  if (!left_out.empty())
    workspace.reporter().warn(
        fmt::format("left out, since no index has them: {}", fmt::join(left_out, ", ")));
  if (!lock.base.empty())
    workspace.reporter().warn("the packages of the base installation are not listed");
  return writer.out().str();
}

}  // namespace envctl::ops
