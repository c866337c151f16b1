// uv.lock, poetry.lock and pylock.toml (PEP 751). Their versions give way where they must, since
// they were chosen with no knowledge of the target's GPUs. But their indexes and commits hold, and
// so do a pylock.toml's other sources and its hashes. A hash holds its version.

#include "base/files.hpp"
#include "interop/package_list.hpp"
#include "spec/marker.hpp"

namespace envctl {
namespace {

// These locks also have markers on their own extras and groups, which envctl has not chosen.
bool is_plain_marker(const std::string& marker) {
  try {
    marker_holds(marker, {});
    return !contains(marker, "extra");
  } catch (const Error&) {
    return false;
  }
}

// A package that the lock has in several versions says where each applies.
std::string marker_of(const Toml& package) {
  Strings markers = package.strings("resolution-markers");
  if (package.find("marker") != nullptr) markers.push_back(package.text("marker"));
  std::erase_if(markers, std::not_fn(is_plain_marker));
  if (markers.size() == 1) return markers.front();
  for (std::string& each : markers) each = "(" + each + ")";
  return fmt::to_string(fmt::join(markers, " or "));
}

Strings hashes_of(const Toml& package) {
  Strings hashes;
  for (const char* key : {"wheels", "sdist", "archive"}) {
    for (const Toml& file : package.items(key)) {
      const Toml* table = file.find("hashes");
      if (table != nullptr && table->find("sha256") != nullptr)
        hashes.push_back(lower(table->text("sha256")));
    }
  }
  return hashes;
}

// In the words of a pylock.toml, a uv.lock or a poetry.lock.
std::string index_named_by(const Toml& package) {
  const Toml* source = package.find("source");
  if (source == nullptr) return package.text("index");
  return source->text(source->text("type") == "legacy" ? "url" : "registry");
}

// The public index is whichever one the site uses for it. Any other is where the package is from.
void tie_to_its_index(const Toml& package, const std::string& name, const Path& folder,
                      const TextSource& source, PackageList& list) {
  const std::string url = index_named_by(package);
  if (url.empty() || is_known_as("public", url) || index_of(list.indexes, name) != nullptr) return;
  PackageList stated;
  read_requirement_line((contains(url, "://") ? "--extra-index-url " : "-f ") + url,
                        package.place(), folder, source, stated);
  const auto same = std::ranges::find(list.indexes, stated.indexes.front().url, &Index::url);
  if (same == list.indexes.end()) {
    list.indexes.emplace_back(std::move(stated.indexes.front())).packages = {name};
    if (!stated.flavour.empty()) list.flavour = stated.flavour;
  } else if (!same->packages.empty()) {
    same->packages.push_back(name);
  }
}

// A branch moves. A lock that was made for another revision than the list's says nothing of it.
void hold_to_its_commit(const Toml& package, const std::string& name, PackageList& list) {
  const Toml* source = package.find("source");
  if (source == nullptr) return;
  // uv writes `URL?branch=NAME#COMMIT`.
  const std::string uvs = source->text("git");
  std::string revision = replace_all(source->text("reference"), "HEAD", "");
  for (const std::string_view part :
       split(split_once(split_once(uvs, "#").first, "?").second, '&')) {
    const auto [key, value] = split_once(part, "=");
    if (key == "rev" || key == "tag" || key == "branch") revision = percent_decode(value);
  }
  const std::string commit =
      uvs.empty() ? source->text("resolved-reference") : std::string(split_once(uvs, "#").second);
  const std::string repository =
      uvs.empty() ? source->text("url") : uvs.substr(0, uvs.find_first_of("?#"));
  const auto plain = [](std::string_view url) { return replace_all(url, ".git", ""); };
  for (PackageList::Item& item : list.items) {
    if (commit.empty() || !contains(item.text, " @ git+")) continue;
    Requirement wanted = Requirement::parse(item.text);
    const std::string_view address = split_once(wanted.url, "#").first;
    if (wanted.name != name || plain(address) != plain(git_url(repository, revision, ""))) continue;
    wanted.url = git_url(repository, commit, "") + wanted.url.substr(address.size());
    item.text = wanted.str();
  }
}

// Empty for a package of an index.
std::string place_of(const Toml& package, const Path& folder) {
  if (const Toml* vcs = package.find("vcs"))
    return git_url(vcs->text("url"), vcs->at("commit-id").text(), vcs->text("subdirectory"));
  for (const char* key : {"directory", "archive"}) {
    const Toml* place = package.find(key);
    if (place == nullptr) continue;
    return place->find("path") == nullptr
               ? place->at("url").text()
               : absolute_path(fs::absolute(place->text("path"), folder)).native();
  }
  return "";
}

}  // namespace

bool is_foreign_lock(const Path& file) {
  return glob_match_any(Strings{"uv.lock", "poetry.lock", "pylock.toml", "pylock.*.toml"},
                        file.filename().native());
}

void read_foreign_lock(const Path& file, bool as_items, const TextSource& source,
                       const StackNames& stack, PackageList& list) {
  const Toml lock = Toml::parse(source(file), file.native());
  const bool has_only_versions = file.extension() == ".lock";
  const Toml& format =
      file.stem() == "poetry" ? lock : lock.at(has_only_versions ? "version" : "lock-version");
  if (&format != &lock && split_once(format.text(), ".").first != "1") {
    throw format.error(fmt::format("envctl reads version 1 of this format, not {}", format.text()))
        .hint("upgrade envctl, or move the file away to do without its versions");
  }
  const Path folder = absolute_path(file).parent_path();
  const auto packages = lock.items(has_only_versions ? "package" : "packages");
  Strings names;
  for (const Toml& package : packages) names.push_back(normalize_name(package.at("name").text()));
  for (const Toml& package : packages) {
    Requirement wanted{.name = normalize_name(package.at("name").text()),
                       .marker = marker_of(package)};
    const auto version = Version::try_parse(package.text("version"));
    if (version) list.preferences.push_back({wanted.name, version->without_local(), wanted.marker});
    if (stack.is_brought(wanted.name, names)) continue;
    // Where it has several builds of a package, the pyproject.toml chooses.
    if (!has_only_versions || std::ranges::count(names, wanted.name) == 1)
      tie_to_its_index(package, wanted.name, folder, source, list);
    if (has_only_versions) {
      hold_to_its_commit(package, wanted.name, list);
      continue;
    }
    if (as_items) wanted.url = place_of(package, folder);
    const Strings hashes = hashes_of(package);
    if (version && !hashes.empty() && wanted.url.empty())
      wanted.versions = Specifier::parse("==" + version->str());
    const Toml* directory = package.find("directory");
    (as_items ? list.items : list.constraints)
        .push_back({.text = wanted.str(),
                    .place = package.place(),
                    .editable = directory != nullptr && directory->boolean("editable"),
                    .hashes = hashes});
  }
  if (const Toml* pythons = as_items ? lock.find("requires-python") : nullptr)
    list.constraints.push_back({"python" + pythons->as<Specifier>().str(), pythons->place()});
}

}  // namespace envctl
