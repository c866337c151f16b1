#include "providers/python_indexes.hpp"

#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "catalog/measure.hpp"
#include "clients/uv.hpp"
#include "fetch/fetch.hpp"
#include "store/acquire.hpp"

namespace envctl::providers {
namespace {

IndexQuery job_for(const IndexQuery& query, const build::Context& context) {
  IndexQuery job = query;
  job.indexes = fetch::usable_indexes(context.fetch.indexes, context.fetch.project);
  for (Index& index : job.indexes) {
    const auto asked = std::ranges::find(query.indexes, index.name, &Index::name);
    if (asked != query.indexes.end() && !index.followers.empty()) index.packages = asked->packages;
  }
  return job;
}

Record record_of(const clients::IndexRelease& release, Arch arch) {
  const clients::IndexFile& file = release.files.front();
  Record record{.name = release.name,
                .version = release.version,
                .arch = arch,
                .file = file.name,
                .sha256 = file.sha256,
                .size = file.size,
                .outside = true};
  if (!file.path.empty()) {
    record.sha256 = sha256_file(file.path);
    record.size = fs::file_size(file.path);
  }
  if (!is_sha256(record.sha256) || contains(record.file, "/")) {
    throw Error("the index gives no SHA-256 for `{}`", record.file)
        .hint("download the file, and name it by its path");
  }
  if (record.is_wheel()) {
    record.glibc = WheelName::parse(record.file).glibc();
  } else {
    record.recipe.emplace();
  }
  return record;
}

void describe(Record& record, const WheelMetadata& metadata) {
  record.depends = catalog::wheel_dependencies(record.file, metadata, record.arch);
  record.extras = metadata.extras;
}

// uv keeps no metadata for a wheel that it had whole: one in a directory, or on a plain web server.
void describe_from_files(std::vector<Record>& found, const build::Context& context) {
  const auto wheels = std::ranges::stable_partition(
      found, [](const Record& each) { return !each.depends.empty(); });
  const auto entries = store::acquire(context.store, wheels, context.fetch, context.reporter);
  auto entry = entries.begin();
  for (Record& wheel : wheels) describe(wheel, catalog::metadata_of_wheel(*entry++));
}

}  // namespace

Answer<resolve::IndexAnswer> ask_indexes(const IndexQuery& query, const build::Context& context) {
  const TempFolder scratch = context.store.scratch();
  clients::Uv uv(context.store.cache_folder("uv"), scratch.path());
  const auto releases = [&] {
    const Step step(context.reporter, "Resolving for Python " + query.python.leading(2), 0);
    return uv.resolve(job_for(query, context));
  }();

  if (!releases) return releases.conflict();
  for (const std::string& text : uv.yanked) context.reporter.warn(text);
  resolve::IndexAnswer answer;
  std::vector<const clients::IndexRelease*> found;
  for (const clients::IndexRelease& release : *releases) {
    const auto is_it = [&](const KnownRelease& each) {
      return each.name == release.name && each.version == release.version;
    };
    if (std::ranges::any_of(query.known, is_it)) {
      answer.known.push_back({release.name, release.version});
    } else {
      found.push_back(&release);
    }
  }
  answer.found.resize(found.size());
  parallel_for(found.size(), [&](size_t i) {
    Record& record = answer.found[i] = record_of(*found[i], query.arch);
    const Path& path = found[i]->files.front().path;
    if (record.is_wheel() && !path.empty()) {
      describe(record, with_context(path.native(), [&] {
                 return catalog::metadata_of_wheel(context.store.add_archive(record.sha256, path));
               }));
    } else if (const auto metadata = uv.metadata_of(*found[i])) {
      describe(record, *metadata);
    } else if (!record.is_wheel()) {
      throw Error("uv left no metadata for `{}`", record.file)
          .hint("download the file, and name it by its path");
    }
  });
  describe_from_files(answer.found, context);
  return answer;
}

std::map<std::string, std::set<std::string>> wheels_by_python(
    const std::vector<Capability>& releases, const IndexQuery& query, const Strings& pythons,
    const build::Context& context) {
  IndexQuery job{.python = query.python,
                 .arch = query.arch,
                 .glibc = query.glibc,
                 .indexes = fetch::usable_indexes(context.fetch.indexes, context.fetch.project),
                 .with_dependencies = false,
                 .lists_all_files = true};
  for (const auto& [name, version] : releases) {
    job.requirements.push_back(Requirement::parse(fmt::format(
        "{}=={}; python_full_version == '{}'", name, version.str(), query.python.leading(3))));
  }
  const TempFolder scratch = context.store.scratch();
  std::map<std::string, std::set<std::string>> found;
  const auto answer = clients::Uv(context.store.cache_folder("uv"), scratch.path()).resolve(job);
  if (!answer) return found;
  for (const clients::IndexRelease& release : *answer) {
    for (const clients::IndexFile& file : release.files) {
      if (!glob_match(fmt::format("*manylinux*{}.whl", names_of(query.arch).machine), file.name))
        continue;
      const Specifier range = Specifier::parse(WheelName::parse(file.name).python_range());
      for (const std::string& series : pythons) {
        if (contains(file.name, "-cp3") && range.contains(Version::parse(series)))
          found[release.name].insert(series);
      }
    }
  }
  return found;
}

}  // namespace envctl::providers
