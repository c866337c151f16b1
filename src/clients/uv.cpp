#include "clients/uv.hpp"

#include "base/embedded.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/process.hpp"
#include "base/url.hpp"
#include "clients/pip_settings.hpp"
#include "clients/uv_settings.hpp"
#include "manifest/import_facts.hpp"
#include "project/config.hpp"

namespace envctl {

std::span<const EmbeddedFile> uv_python_files();

namespace clients {
namespace {

Path uv_program() {
  const Path program = own_programs() / "uv";
  if (is_file(program)) return program;
  throw Error("`{}` is missing", program)
      .hint("install envctl again, with all of `libexec/envctl`");
}

// uv keeps an interpreter's answers for as long as its file is unchanged.
Path python_for(const IndexQuery& job, const Path& cache) {
  std::string text(uv_python_files().front().bytes());
  text = replace_all(text, "@VERSION@", job.python.leading(3));
  text = replace_all(text, "@SERIES@", job.python.leading(2));
  text = replace_all(text, "@MACHINE@", names_of(job.arch).machine);
  text = replace_all(text, "@GLIBC_MINOR@", std::to_string(job.glibc.part(1)));
  const Path home = cache / ("python-" + sha256(text + cache.native()).substr(0, 16));
  Path program = home / "python";
  if (is_file(program)) return program;
  const auto as_json = [](const Path& path) { return Json(path.native()).dump(); };
  make_folders(home);
  require_programs_allowed(home, "set ENVCTL_CACHE to a directory where they can");
  replace_file(program,
               replace_all(replace_all(text, "@SELF@", as_json(program)), "@HOME@", as_json(home)),
               0777);
  return program;
}

// uv's lines, without its frame and the name of the project that we made up.
std::string explanation_of(const Outcome& outcome) {
  std::string text = redact(outcome.err);
  for (const auto& [from, to] :
       {std::pair{"error: No solution found when resolving dependencies", ""},
        {"error: ", ""},
        {"we can conclude that ", ""},
        {"are unsatisfiable", "cannot be met"},
        {"cause: ", ""},
        {"hint: ", "note: "},
        {"envctl-request==0 depends on", "you require"},
        {"envctl-request depends on", "you require"}}) {
    text = replace_all(text, from, to);
  }
  Strings lines;
  for (const std::string_view line : split_lines(text)) {
    // The options that its hints name are not ours.
    if (trim(line).empty() || (contains(line, "note: ") && contains(line, "--")) ||
        line.starts_with("warning: ") || line.starts_with("TRACE ") || line.starts_with("DEBUG "))
      continue;
    lines.emplace_back(trim(line).substr(0, 600));
  }
  return quote_tail(fmt::to_string(fmt::join(lines, "\n")), 16);
}

std::string_view hint_for_conflict(const std::string& said) {
  if (contains(said, "upload date") || contains(said, "no publish time"))
    return "an index gives no dates, so `exclude-newer` rules out all its files; remove that, or "
           "use ranges";
  if (contains(said, "has invalid metadata"))
    return "pip refuses such metadata too; take another release, or correct a copy of its source "
           "and add that directory";
  if (contains(said, "no version of") || contains(said, "no versions of") ||
      contains(said, "not found in")) {
    return "check the name and the version; `pip index versions NAME` lists the releases";
  }
  return "loosen or drop one of those requirements; where a package's own bound is wrong, use "
         "`--override SPEC`";
}

// uv passes over an index that refuses it, and says so only in its log. It would then take a
// stranger's package from the next. PyTorch's answers 403 for whatever it lacks, so there that
// counts only if no other index has answered.
std::optional<Error> refusal_in(const Outcome& outcome) {
  for (const std::string_view line : split_lines(outcome.err)) {
    const auto [status, rest] = split_once(split_once(line, "response HTTP ").second, " for `");
    if (!status.starts_with("401") && !status.starts_with("403")) continue;
    const Path url{std::string(split_once(rest, "`").first)};
    const std::string name = url.parent_path().filename().native();
    const auto is_absent = [&](std::string_view other) {
      return contains(other, "HTTP 404") && other.ends_with("/" + name + "/`");
    };
    const bool may_just_lack_it = is_known_as("pytorch", url.native()) &&
                                  (!contains(outcome.err, " " + name + " was not found in") ||
                                   std::ranges::any_of(split_lines(outcome.err), is_absent));
    if (status.starts_with("401") || !may_just_lack_it) {
      return Error("an index refuses access to `{}`: {}", without_credentials(url.native()), status)
          .hint(
              "the credentials are missing or wrong; they come from `~/.netrc`, or a "
              "`${{VARIABLE}}` in the index's URL. If the index answers so for what it lacks, give "
              "it `packages` under `[indexes]`")
          .about(status.starts_with("401") ? name : "");
    }
  }
  return std::nullopt;
}

// uv gives its reasons only as text.
std::optional<Error> outage_of(const Outcome& outcome) {
  if (auto refusal = refusal_in(outcome); refusal || outcome.ok()) return refusal;
  const std::string& said = outcome.err;
  const std::string quoted = explanation_of(outcome);
  if (auto full = full_disk_in(said, "uv cannot write its cache" + quoted)) return full;
  if (!contains(said, "Failed to fetch") && !contains(said, "Request failed") &&
      !contains(said, "HTTP status"))
    return std::nullopt;
  // pip goes on without it, and might then take a stranger's package for one of that index.
  const PipSettings pip = PipSettings::of_site();
  for (const std::string& url : pip.words("extra-index-url")) {
    if (!contains(url, "://") ||
        !contains(said, split_once(without_credentials(url), "://").second))
      continue;
    return Error("pip's extra index `{}` cannot be reached{}", without_credentials(url), quoted)
        .hint(
            "if it is gone for good, take it out of {}; while it is there, envctl takes no package "
            "from another index in its place",
            pip.origin("extra-index-url"));
  }
  return Error("an index cannot be reached{}", quoted)
      .hint("check that pip can reach its index from this node; envctl uses pip's settings");
}

Conflict conflict_of(const Outcome& outcome, const IndexQuery& job) {
  const std::string& said = outcome.err;
  Strings involved;
  for (const Requirement& wanted : job.requirements) {
    const auto says = [&](std::string_view before, std::string_view after) {
      return contains(said, fmt::format("{}{}{}", before, wanted.name, after));
    };
    const bool is_absent = says("Because ", " was not found in") ||
                           says("Because there are no versions of ", "[") ||
                           says("Because there are no versions of ", " and");
    if (is_absent && job.exclude_newer.empty()) {
      const Index* index = index_of(job.indexes, wanted.name);
      return {Error("there is no package `{}` {}", wanted.name,
                    index != nullptr ? fmt::format("on the index `{}`", index->name)
                                     : "in the manifest or on the index")
                  .hint("check its spelling")
                  .about(wanted.name),
              {wanted.name},
              index != nullptr ? Conflict::Reason::not_on_its_index
                               : Conflict::Reason::no_such_package};
    }
    if (mentions(split_once(said, "envctl-request").second, wanted.name))
      involved.push_back(wanted.name);
  }
  if (!contains(said, "No solution found") && !contains(said, "Failed to build") &&
      !contains(said, "and build")) {
    throw Error("uv cannot resolve the packages{}", explanation_of(outcome))
        .hint("check that pip can reach its index from this node; envctl uses pip's settings");
  }
  return {
      Error("no set of packages meets the request on Python {}:{}", job.python.leading(2),
            explanation_of(outcome))
          .hint("{}", hint_for_conflict(said))
          .about(contains(said, "Python") || contains(said, "no usable wheels") ? "python" : ""),
      std::move(involved)};
}

IndexFile read_index_file(const Toml& table, const Path& directory) {
  const std::string url = table.text("url");
  const std::string_view address = split_once(split_once(url, "#").first, "?").first;
  IndexFile file{.size = table.number("size"), .published = table.text("upload-time")};
  if (const Toml* hashes = table.find("hashes")) file.sha256 = lower(hashes->text("sha256"));
  if (url.empty()) file.path = absolute_path(fs::absolute(table.text("path"), directory));
  if (url.starts_with("file://")) file.path = percent_decode(address.substr(7));
  if (file.path.empty()) file.url = without_credentials(address);
  file.name = table.text("name");
  if (file.name.empty())
    file.name = url.empty() ? file.path.filename().native()
                            : percent_decode(address.substr(address.rfind('/') + 1));
  return file;
}

// Lower is better: native code over pure Python, a rebuilt wheel, and the oldest glibc.
auto wheel_rank(const IndexFile& file) {
  const WheelName wheel = WheelName::parse(file.name);
  const uint64_t build =
      parse_number(wheel.build.substr(0, wheel.build.find_first_not_of("0123456789"))).value_or(0);
  return std::tuple(contains(wheel.platforms, "any"), !wheel.python_range().starts_with("=="),
                    UINT64_MAX - build, contains(file.name, "-linux_"),
                    wheel.glibc().value_or(Version()), file.name);
}

std::vector<IndexRelease> read_pylock(const Path& directory) {
  const Toml lock = Toml::parse(read_file(directory / "pylock.toml"), "uv's answer");
  std::vector<IndexRelease> releases;
  for (const Toml& package : lock.items("packages")) {
    if (package.find("archive") != nullptr || package.find("vcs") != nullptr ||
        package.find("directory") != nullptr) {
      throw Error("a package of an index needs `{}` by its URL", package.text("name"))
          .hint("name that one yourself, by its path or its git URL");
    }
    IndexRelease& release =
        releases.emplace_back(package.at("name").text(), package.at("version").as<Version>());
    for (const Toml& wheel : package.items("wheels"))
      release.files.push_back(read_index_file(wheel, directory));
    std::ranges::sort(release.files, {}, wheel_rank);
    if (const Toml* sdist = package.find("sdist"))
      release.files.push_back(read_index_file(*sdist, directory));
  }
  return releases;
}

}  // namespace

Answer<std::vector<IndexRelease>> Uv::resolve(const IndexQuery& job) {
  if (job.requirements.empty()) return std::vector<IndexRelease>();
  for (const Index& index : job.indexes) {
    if (!contains(index.url, "://") && !fs::exists(index.url)) {
      throw Error("the index `{}` is `{}`, which does not exist", index.name, index.url)
          .hint("correct it under `[indexes]` in envctl.toml");
    }
  }
  const Outcome outcome = run_job(job);
  for (const std::string_view line : split_lines(outcome.err)) {
    if (line.starts_with("warning: ") && contains(line, " is yanked"))
      yanked.emplace_back(split_once(line, " ").second);
  }
  if (!outcome.ok()) return conflict_of(outcome, job);
  std::vector<IndexRelease> answer = with_fewer_sdists(job, read_pylock(scratch_));
  for (const Index::Kind kind : {Index::Kind::extra, Index::Kind::find_links}) {
    if (auto conflict = namesake_in(answer, job, kind)) return *std::move(conflict);
  }
  return answer;
}

// uv goes on to the next index where one has no release that fits. If that one is the project's
// own, the next one's package may be a stranger's. Pages of links often hold only some builds of a
// well-known package.
std::optional<Conflict> Uv::namesake_in(const std::vector<IndexRelease>& answer,
                                        const IndexQuery& job, Index::Kind kind) {
  const bool of_links = kind == Index::Kind::find_links;
  IndexQuery strict{.python = job.python,
                    .arch = job.arch,
                    .glibc = job.glibc,
                    .with_dependencies = false,
                    .stops_at_first_index = true};
  std::ranges::copy_if(job.indexes, std::back_inserter(strict.indexes), [&](const Index& each) {
    return each.packages.empty() && (of_links || each.kind != Index::Kind::find_links) &&
           !is_known_as("pytorch", each.url);
  });
  if (!job.with_dependencies || !contains(strict.indexes, kind, &Index::kind)) return std::nullopt;
  for (const IndexRelease& each : answer) {
    const auto is_it = [&](const KnownRelease& known) {
      return known.name == each.name && known.version == each.version;
    };
    if (index_of(job.indexes, each.name) == nullptr && std::ranges::none_of(job.known, is_it) &&
        !(of_links && import_facts().is_well_known(each.name)))
      strict.requirements.push_back(
          {.name = each.name, .versions = Specifier::parse("==" + each.version.str())});
  }
  if (strict.requirements.empty()) return std::nullopt;
  const Outcome outcome = Uv(cache_, scratch_).run_job(strict);
  const std::string name(
      split_once(split_once(outcome.err, "there is no version of ").second, "==").first);
  if (outcome.ok() || !contains(strict.requirements, name, &Requirement::name)) return std::nullopt;
  return Conflict{
      Error("an index of the project has `{}`, but no release of it that fits; another index's may "
            "be a stranger's",
            name)
          .hint(
              "ask for a release that it has, or give that index its `packages` under `[indexes]`"),
      {name}};
}

// pip's `prefer-binary`, which uv lacks: an older wheel goes before a newer sdist.
std::vector<IndexRelease> Uv::with_fewer_sdists(IndexQuery job, std::vector<IndexRelease> answer) {
  if (!job.with_dependencies || !PipSettings::of_site().is_on("prefer-binary")) return answer;
  for (const IndexRelease& release : std::vector(answer)) {
    if (release.files.front().name.ends_with(".whl")) continue;
    job.wheels_only.push_back(release.name);
    if (run_job(job).ok()) {
      answer = read_pylock(scratch_);
    } else {
      job.wheels_only.pop_back();
    }
  }
  return answer;
}

Outcome Uv::run_job(const IndexQuery& job) {
  const PipSettings pip = PipSettings::of_site();
  used_cache_ = cache_ / indexes_key(job, pip);
  write_uv_files(job, pip, scratch_);
  Command command{.argv = {uv_program().native(), "pip", "compile", "pyproject.toml",
                           "--no-progress", "--color=never", "--config-file=uv.toml",
                           "--constraints=constraints.txt", "--overrides=overrides.txt",
                           "--excludes=excludes.txt", "--output-file=pylock.toml", "--no-header",
                           "--no-python-downloads", "--python=" + python_for(job, cache_).native()},
                  .variables = uv_variables(pip),
                  .folder = scratch_};
  (*command.variables)["UV_CACHE_DIR"] = used_cache_.native();
  (*command.variables)["RUST_LOG"] = "uv_client::retry=trace";
  if (job.stops_at_first_index) command.argv.emplace_back("--index-strategy=first-index");
  if (job.prefers_oldest) command.argv.emplace_back("--resolution=lowest");
  if (!job.with_dependencies) command.argv.emplace_back("--no-deps");
  // It leaves out the wheels for Pythons older than the one that it is told.
  if (job.lists_all_files)
    command.argv.insert(command.argv.end(), {"--universal", "--python-version=3.7"});
  Outcome outcome = run(command);
  if (auto outage = outage_of(outcome)) throw std::move(*outage).with_kind(Error::Kind::outage);
  return outcome;
}

}  // namespace clients
}  // namespace envctl
