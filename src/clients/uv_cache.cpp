// uv's answer names files, but not what each needs. It has read that, and keeps it in its cache as
// MessagePack: name, version, requirements, Python and extras.
#include "base/files.hpp"
#include "base/json.hpp"
#include "clients/uv.hpp"

namespace envctl::clients {
namespace {

// A package's directory under each index that uv has asked for it.
std::vector<Path> cached_directories(const Path& bucket, const std::string& package) {
  std::vector<Path> directories{bucket / "pypi" / package};
  for (const std::string& index : list_folder(bucket / "index"))
    directories.push_back(bucket / "index" / index / package);
  return directories;
}

std::optional<WheelMetadata> unpack_metadata(const Path& file) {
  if (file.extension() != ".msgpack") return WheelMetadata::parse(read_file(file));
  // The rules of HTTP caching follow the value, in another format.
  const Json fields = Json::from_msgpack(read_file(file), false, false);
  if (!fields.is_array() || fields.size() < 5) return std::nullopt;
  return WheelMetadata{.name = fields[0].get<std::string>(),
                       .version = Version::parse(fields[1].get<std::string>()),
                       .requires_python = fields[3].is_string() ? fields[3].get<std::string>() : "",
                       .requires_dist = fields[2].get<Strings>(),
                       .extras = fields[4].get<Strings>()};
}

// uv reads one wheel of a release, which need not be the one that envctl takes.
std::vector<Path> wheel_entries(const Path& cache, const IndexRelease& release) {
  std::vector<Path> files;
  const std::string_view own = split_once(release.files.front().name, "-").second;
  for (const Path& directory : cached_directories(cache / "wheels-v8", release.name)) {
    for (const std::string& name : list_folder(directory)) {
      if (!name.starts_with(release.version.str() + "-") || !name.ends_with(".msgpack")) continue;
      if (Path(name).stem() == Path(std::string(own)).stem()) return {directory / name};
      files.push_back(directory / name);
    }
  }
  return files;
}

// Where PKG-INFO says that it is complete, uv asks for nothing more and keeps no copy.
std::vector<Path> sdist_entries(const Path& cache, const IndexRelease& release) {
  std::vector<Path> files;
  for (const Path& directory : cached_directories(cache / "sdists-v11", release.name)) {
    for (const std::string& revision : list_folder(directory / release.version.str())) {
      const Path home = directory / release.version.str() / revision;
      const Path file =
          is_file(home / "metadata.msgpack") ? home / "metadata.msgpack" : home / "src/PKG-INFO";
      if (is_file(file)) files.push_back(file);
    }
  }
  return files;
}

}  // namespace

std::optional<WheelMetadata> Uv::metadata_of(const IndexRelease& release) const {
  const bool is_wheel = release.files.front().name.ends_with(".whl");
  std::vector<Path> files = is_wheel ? std::vector<Path>() : sdist_entries(used_cache_, release);
  // For an sdist too, uv prefers a wheel of the release, even one for another platform.
  if (files.empty()) files = wheel_entries(used_cache_, release);
  if (files.empty()) return std::nullopt;
  return unpack_metadata(*std::ranges::max_element(
      files, {}, [](const Path& each) { return fs::last_write_time(each); }));
}

}  // namespace envctl::clients
