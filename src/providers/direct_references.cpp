#include "providers/direct_references.hpp"

#include "base/hash.hpp"
#include "base/url.hpp"
#include "build/git.hpp"
#include "build/source.hpp"
#include "build/source_info.hpp"
#include "catalog/measure.hpp"
#include "fetch/fetch.hpp"
#include "store/acquire.hpp"

namespace envctl::providers {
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
  record.origin = GitTree{std::string(address.substr(0, at)),
                          std::string(at != std::string_view::npos ? address.substr(at + 1) : "")};
  const std::string folder = fragment_value(url, "subdirectory");
  if (folder.empty()) return;
  if (!is_contained(folder)) throw Error("`{}` is not a directory within the repository", folder);
  record.recipe->steps.push_back({.folder = folder});
}

void download(std::string_view url, const build::Context& context, Record& record) {
  const std::string address(split_once(url, "#").first);
  if (without_credentials(address) != address) {
    throw Error("the URL `{}` has a login or a query, which would be saved in the lock",
                redact(address))
        .hint("put the login in `~/.netrc`; or download the file, and name it by its path");
  }
  const TempFolder scratch = context.store.scratch();
  record.origin = LocalPath{address};
  record.file = percent_decode(address.substr(address.rfind('/') + 1));
  if (!is_contained(record.file) || contains(record.file, "/"))
    throw Error("`{}` names no file", address);
  fetch::Options server = context.fetch;
  server.mirror = address.substr(0, address.rfind('/') + 1);
  const Path file = scratch.path() / record.file;
  if (!fetch::copy_from_mirror(record.file, file, server, fragment_value(url, "sha256")))
    throw Error("cannot get `{}`", address).hint("check the URL, on a node that has the network");
  record.sha256 = sha256_file(file);
  record.size = fs::file_size(file);
  context.store.add_archive(record.sha256, file);
}

Record pinned_record(const Requirement& wanted, bool editable, const build::Context& context) {
  Record record{.name = wanted.name, .outside = true, .recipe = Recipe()};
  const std::string_view url = wanted.url;
  if (url.starts_with(kGitScheme)) {
    locate_repository(url, record);
    build::pin_repository(record, context);
  } else if (url.starts_with("file://")) {
    const std::string_view path = split_once(split_once(url, "://").second, "#").first;
    take_source_from({percent_decode(path), editable}, context.fetch, record);
  } else if (!contains(url, "://")) {
    take_source_from({wanted.url, editable}, context.fetch, record);
  } else {
    download(url, context, record);
  }
  if (editable && (record.source() != Source::path || !record.file.empty())) {
    throw Error("{} cannot be editable, since it is not a local directory", record.name)
        .hint("unpack or clone it, and name that directory");
  }
  if (record.is_wheel()) record.recipe.reset();
  return record;
}

void describe_wheel(Record& record, const Manifest& manifest, const build::Context& context) {
  record.arch = manifest.arch();
  const store::Entry entry =
      store::acquire(context.store, {&record, 1}, context.fetch, context.reporter).front();
  const auto metadata = catalog::metadata_of_wheel(entry);
  if (metadata.name != record.name) {
    throw Error("`{}` holds {}, not {}", record.location(), metadata.name, record.name)
        .hint("write `{} @ {}`", metadata.name, record.location());
  }
  record.version = metadata.version;
  record.depends = catalog::wheel_dependencies(record.file, metadata, record.arch);
  record.extras = metadata.extras;
  catalog::measure_entry(record, manifest, entry);
}

}  // namespace

std::string name_at(const std::string& url, const build::Context& context) {
  if (const std::string file =
          percent_decode(Path(std::string(split_once(url, "#").first)).filename().native());
      file.ends_with(".whl"))
    return WheelName::parse(file).name;
  if (const std::string egg = fragment_value(url, "egg"); !egg.empty()) return egg;
  // As editable, a folder is hashed without its data, which may be terabytes.
  const bool is_local = !contains(url, "://") && is_folder(context.fetch.resolve(url));
  const Record record = pinned_record({.name = "the package", .url = url}, is_local, context);
  const std::string folder = record.subdirectory();
  const build::FileTree source = build::source_of(record, context).below(folder);
  std::string name = with_context(url, [&] { return build::inspect_source(source).name; });
  if (!name.empty()) return name;
  throw Error("`{}` does not state its name where it can be read", url)
      .hint("write `NAME @ {}`", url);
}

Record record_of_reference(const Requirement& wanted, bool editable, const Manifest& manifest,
                           const build::Context& context) {
  Record record = pinned_record(wanted, editable, context);
  if (record.is_wheel()) {
    describe_wheel(record, manifest, context);
    return record;
  }
  // It stands until the source tells better, and is what a tool that asks git is told.
  const std::string tag = record.source() == Source::git
                              ? record.git().revision
                              : build::latest_tag(context.fetch.resolve(record.location()));
  if (contains(tag, ".")) record.version = Version::try_parse(tag).value_or(Version());
  return record;
}

void take_source_from(const LocalPath& place, const fetch::Options& options, Record& record) {
  const Path path = options.resolve(place.path);
  record.origin = place;
  record.file = is_file(path) ? path.filename().native() : "";
  record.size = is_file(path) ? fs::file_size(path) : 0;
  record.sha256 = build::local_hash(record, options);
}

std::string source_drift(const Record& record, const fetch::Options& options) {
  if (record.source() == Source::git && record.sha256.empty()) {
    return fmt::format("the source of {} is not pinned", record.name);
  }
  // With the source gone, the store or a mirror may still have what was made of it.
  if (record.source() != Source::path || !fs::exists(options.resolve(record.location()))) return "";
  if (!record.outside && !record.recipe) return "";
  if (build::local_hash(record, options) == record.sha256) return "";
  return fmt::format("`{}` has changed", record.location());
}

}  // namespace envctl::providers
