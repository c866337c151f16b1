#include "ops/placed.hpp"

#include <charconv>

#include "build/git.hpp"
#include "build/source.hpp"
#include "build/source_info.hpp"
#include "fetch/fetch.hpp"
#include "ops/assemble.hpp"
#include "ops/measure.hpp"
#include "store/acquire.hpp"

namespace envctl::ops {
namespace {

constexpr std::string_view kGitScheme = "git+";

// The value of `key` in a URL's `#key=value&…`.
std::string fragment_value(std::string_view url, std::string_view key) {
  for (const std::string_view pair : split(split_once(url, "#").second, '&')) {
    if (split_once(pair, "=").first == key) return std::string(split_once(pair, "=").second);
  }
  return "";
}

// In `git+ssh://git@host/x.git@v1#subdirectory=y`, only an `@` within the path starts a revision.
void locate_repository(std::string_view url, Record& record) {
  std::string_view address = split_once(url.substr(kGitScheme.size()), "#").first;
  build::refuse_credentials(address);
  const size_t at = address.find('@', address.find('/', address.find("://") + 3));
  if (at != std::string_view::npos) record.revision = address.substr(at + 1);
  record.source = Source::git;
  record.location = address.substr(0, at);
  const std::string folder = fragment_value(url, "subdirectory");
  if (folder.empty()) return;
  if (!is_contained(folder)) throw Error("`{}` is not a folder within the repository", folder);
  record.recipe->steps.push_back({.folder = folder});
}

Record pinned_record(const Workspace& workspace, const Requirement& wanted, bool editable) {
  Record record{.name = wanted.name, .editable = editable, .outside = true, .recipe = Recipe()};
  const std::string_view url = wanted.url;
  if (url.starts_with(kGitScheme)) {
    locate_repository(url, record);
    build::pin_repository(record, build_context(workspace));
  } else if (url.starts_with("file://")) {
    const std::string_view path = split_once(split_once(url, "://").second, "#").first;
    take_source_from(workspace, percent_decode(path), record);
  } else if (!contains(url, "://")) {
    take_source_from(workspace, wanted.url, record);
  } else {
    throw Error("a lock holds no address of a file, such as `{}`", fetch::redact(url))
        .hint("download it, and name it by its path; for a repository, write `git+` before it");
  }
  if (editable && (record.source != Source::path || !record.file.empty())) {
    throw Error("{} cannot be editable, since it is not a local folder", record.name)
        .hint("unpack or clone it, and name that folder");
  }
  if (record.is_wheel()) record.recipe.reset();
  return record;
}

void describe_wheel(const Workspace& workspace, const Manifest& manifest, Record& record) {
  const store::Entry entry = store::acquire(workspace.store(), {&record, 1},
                                            workspace.fetch_options(), workspace.reporter())
                                 .front();
  const auto metadata =
      WheelMetadata::parse(read_file(entry.root / store::dist_info_of(entry) / "METADATA"));
  if (metadata.name != record.name) {
    throw Error("`{}` holds {}, not {}", record.location, metadata.name, record.name)
        .hint("write `{} @ {}`", metadata.name, record.location);
  }
  record.version = metadata.version;
  record.depends = wheel_dependencies(record.file, metadata);
  record.extras = metadata.extras;
  measure_entry(record, manifest, entry);
}

bool names_a_place(std::string_view text) {
  const std::string_view head = text.substr(0, text.find_first_of("@;"));
  return text.starts_with(kGitScheme) || head.starts_with('.') || contains(head, "/") ||
         (is_file(std::string(text)) &&
          glob_match_any(Strings{"*.whl", "*.tar.*", "*.tgz", "*.zip"}, text));
}

std::string name_at(const Workspace& workspace, const std::string& url) {
  if (url.ends_with(".whl")) return WheelName::parse(Path(url).filename().native()).name;
  if (const std::string egg = fragment_value(url, "egg"); !egg.empty()) return egg;
  // As editable, a folder is hashed without its data, which may be terabytes.
  const bool is_local = !contains(url, "://") && is_folder(workspace.resolve(url));
  const Record record = pinned_record(workspace, {.name = "the package", .url = url}, is_local);
  const std::string folder = record.recipe->steps.empty() ? "" : record.recipe->steps[0].folder;
  const build::FileTree source = build::source_of(record, build_context(workspace)).below(folder);
  std::string name = with_context(url, [&] { return build::inspect_source(source).name; });
  if (!name.empty()) return name;
  throw Error("`{}` does not state its name where it can be read", url)
      .hint("write `NAME @ {}`", url);
}

}  // namespace

Requirement name_package(const Workspace& workspace, const std::string& typed) {
  const size_t bracket = typed.ends_with(']') ? typed.rfind('[') : std::string::npos;
  const std::string place = typed.substr(0, bracket);
  const auto from_project = [&](const std::string& url) {
    return contains(url, "://") ? url : workspace.portable_path(url);
  };
  if (!names_a_place(place)) {
    Requirement wanted = Requirement::parse(typed);
    if (!wanted.url.empty()) wanted.url = from_project(wanted.url);
    return wanted;
  }
  const std::string url = from_project(place);
  return Requirement::parse(
      fmt::format("{}{} @ {}", name_at(workspace, url), typed.substr(place.size()), url));
}

Record placed_record(const Workspace& workspace, const Manifest& manifest,
                     const Requirement& wanted, bool editable) {
  Record record = pinned_record(workspace, wanted, editable);
  if (record.is_wheel()) {
    describe_wheel(workspace, manifest, record);
    return record;
  }
  // It stands until the source tells better, and is what a tool that asks git is told.
  const std::string tag = record.source == Source::git
                              ? record.revision
                              : build::latest_tag(workspace.resolve(record.location));
  if (contains(tag, ".")) record.version = Version::try_parse(tag).value_or(Version());
  return record;
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    unsigned char byte = 0;
    const bool escaped =
        text[at] == '%' && at + 2 < text.size() &&
        std::from_chars(&text[at + 1], &text[at + 2] + 1, byte, 16).ptr == &text[at + 2] + 1;
    decoded += escaped ? static_cast<char>(byte) : text[at];
    if (escaped) at += 2;
  }
  return decoded;
}

void take_source_from(const Workspace& workspace, const std::string& place, Record& record) {
  const Path path = workspace.resolve(place);
  record.source = Source::path;
  record.location = place;
  record.file = is_file(path) ? path.filename().native() : "";
  record.size = is_file(path) ? fs::file_size(path) : 0;
  record.revision = record.commit = "";
  record.submodules.clear();
  record.sha256 = build::local_hash(record, workspace.fetch_options());
}

}  // namespace envctl::ops
