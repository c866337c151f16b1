#include "fetch/mirror.hpp"

#include "base/error.hpp"
#include "base/files.hpp"

namespace envctl::fetch {

std::string mirror_name(const Record& record) {
  // One name may stand for a different file on each of conda's platforms.
  if (record.source() == Source::conda_forge && record.arch != Arch::x86_64)
    return fmt::format("{}/{}/{}", source_name(record.source()), names_of(record.arch).conda,
                       record.file);
  return fmt::format("{}/{}", source_name(record.source()), record.file);
}

Opened Opened::from(const Path& file) {
  return {.bytes = std::make_unique<FileStream>(file), .file = file, .origin = file.native()};
}

Mirror::Mirror(const Options& options) : http_(options) {
  const std::string& place = options.mirror;
  if (contains(place, "://") && !place.starts_with("file://")) {
    if (options.offline) return;
    url_ = Url::parse(place);
    if (!url_) {
      throw Error("`{}` is not an HTTP(S) address", redact(place))
          .hint("a mirror is a directory, or a URL that starts with http:// or https://");
    }
  } else if (!place.empty()) {
    folder_ = absolute_path(place.starts_with("file://") ? place.substr(7) : place);
    if (!is_folder(folder_)) {
      throw Error("the mirror `{}` is not a directory", folder_)
          .hint("correct ENVCTL_MIRROR, or fill the directory with `envctl mirror`");
    }
  }
}

bool Mirror::may_hold(const std::string& name) const {
  return url_ || (!folder_.empty() && is_file(folder_ / name));
}

bool Mirror::holds(const Record& record) {
  return open(mirror_name(record), record.size).bytes != nullptr;
}

std::vector<Path> Mirror::wheels() const {
  const Path directory = folder_ / std::string(source_name(Source::pypi));
  std::vector<Path> files;
  for (const std::string& name : folder_.empty() ? Strings() : list_folder(directory)) {
    if (glob_match("*-*-*-*-*.whl", name)) files.push_back(directory / name);
  }
  return files;
}

Opened Mirror::open(const std::string& name, uint64_t size) {
  if (!may_hold(name)) return {};
  if (!url_) return Opened::from(folder_ / name);
  return open(*Url::parse(url_->text, name), size);
}

Opened Mirror::open(const Url& url, uint64_t size) {
  return {.bytes = http_.open(url, size), .origin = without_credentials(url.text)};
}

Path local_file(const Record& record, const Options& options) {
  if (record.source() != Source::path) return {};
  const Path location = expand_home(record.location());
  Path path = location.is_absolute() ? location : options.project / location;
  if (is_file(path)) return path;
  return is_file(path / record.file) ? path / record.file : Path();
}

}  // namespace envctl::fetch
