#include "fetch/fetch.hpp"

#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "clients/clients.hpp"
#include "fetch/deliver.hpp"
#include "fetch/verified.hpp"

namespace envctl::fetch {
namespace {

// "3 files" and, after `between`, their names, one a line.
std::string list_files(const clients::Batch& records, std::string_view between,
                       std::optional<Source> source = {}) {
  std::set<std::string> names;
  for (const Record* record : records) {
    if (!source || record->source() == *source) names.insert(mirror_name(*record));
  }
  return fmt::format("{} {}:\n  {}", counted(names.size(), "file"), between,
                     fmt::join(names, "\n  "));
}

}  // namespace

void require_clients(const clients::Batch& records, const Options& options) {
  if (records.empty()) return;
  const std::string_view looked =
      options.mirror.empty() ? "that the store lacks" : "that the store and the mirror lack";
  if (options.offline) {
    throw Error("offline, envctl cannot fetch {}", list_files(records, looked))
        .hint(
            "on a node with network, run `envctl mirror DIR`, with the same `--env` if any; then "
            "set ENVCTL_MIRROR to that directory")
        .with_kind(Error::Kind::missing_file);
  }
  std::set<Source> sources;
  for (const Record* record : records) {
    if (record->source() != Source::conda_forge && record->source() != Source::pypi) {
      throw Error("cannot find `{}`, the file of {}", redact(record->location()), record->label())
          .hint("put it back, or correct its path in envctl.toml");
    }
    sources.insert(record->source());
  }
  if (sources.contains(Source::conda_forge) && !clients::find_conda()) {
    throw Error("there is no micromamba, mamba or conda on PATH to fetch {}",
                list_files(records, looked, Source::conda_forge))
        .hint("{}", clients::kNoCondaHint);
  }
  if (sources.contains(Source::pypi) && !clients::find_conda() && !clients::find_pip()) {
    throw Error("there is no pip on PATH to fetch {}", list_files(records, looked, Source::pypi))
        .hint("{}", clients::kNoPipHint);
  }
}

void require_reachable(std::span<const Record> records, const Options& options) {
  if (records.empty()) return;
  const Mirror mirror(options);
  clients::Batch absent;
  for (const Record& record : records) {
    if (record.file.empty() || !local_file(record, options).empty() ||
        (has_url(record) && !options.offline))
      continue;
    if (!mirror.may_hold(mirror_name(record))) absent.push_back(&record);
  }
  require_clients(absent, options);
}

void download(std::span<const Record> records, const Path& folder, const Options& options,
              Reporter& reporter) {
  std::set<std::string> names;
  clients::Batch wanted;
  for (const Record& record : records) {
    if (!record.file.empty() && names.insert(mirror_name(record)).second) wanted.push_back(&record);
  }
  make_shared_folders(absolute_path(folder));
  const TempFolder scratch(absolute_path(folder));
  Step step(reporter, "Fetching", total_size(wanted), Reporter::Unit::bytes);
  const auto claim = [&](const Record& record) {
    const Path path = folder / mirror_name(record);
    const bool present = is_file(path) && sha256_file(path) == record.sha256;
    if (present) step.advance(record.size);
    return !present;
  };
  const auto receive = [&](const Delivery& delivery) {
    const Path path = folder / mirror_name(delivery.record);
    const Path draft = scratch.path() / random_name();
    save(delivery.bytes, draft);
    // It may be a damaged copy, or the only copy of another project's file of that name.
    if (fs::exists(fs::symlink_status(path))) {
      reporter.warn(fmt::format("the mirror had another `{}`; that is now `{}`", path.filename(),
                                move_aside(path, "replaced")));
    }
    make_shared_folders(path.parent_path());
    if (::rename(draft.c_str(), path.c_str()) != 0) {
      FileStream copy(draft);  // The folder may be a link to another disk.
      save(copy, path);
    }
  };
  deliver(wanted, options, {claim, receive, scratch.path(), scratch.path() / "index"}, step);
}

Indexes usable_indexes(Indexes indexes, const Path& project) {
  for (Index& index : indexes) {
    std::string& url = index.url;
    for (size_t at = url.find("${"); at != std::string::npos; at = url.find("${", at)) {
      const std::string name(split_once(std::string_view(url).substr(at + 2), "}").first);
      const auto value = variable(name.c_str());
      if (!value) {
        throw Error("the index `{}` needs the environment variable `{}`, which is not set",
                    index.name, name.substr(0, 80))
            .hint("export it, or put the credentials in `~/.netrc` and take it out of the URL");
      }
      const bool is_credential = url.find("://") < at && url.find('@', at) < url.find('/', at);
      // As for pip, a value may be encoded already, or be `USER:PASSWORD`.
      const std::string text = is_credential ? percent_encode(*value, "%:") : *value;
      if (url.find("://") < at) keep_secret(name, *value);
      url.replace(at, name.size() + 3, text);
      at += text.size();
    }
    if (!contains(url, "://"))
      url = absolute_path(fs::absolute(expand_home(url), project)).native();
  }
  return indexes;
}

bool copy_from_mirror(const std::string& name, const Path& destination, const Options& options,
                      std::string_view sha256) {
  Mirror mirror(options);
  Opened source = mirror.open(name, 0);
  if (!source.bytes) return false;
  VerifiedStream verified(source, std::string(sha256), 0);
  save(sha256.empty() ? *source.bytes : verified, destination);
  return true;
}

}  // namespace envctl::fetch
