#include "ops/outside_pip.hpp"

#include "base/json.hpp"
#include "fetch/clients.hpp"
#include "fetch/fetch.hpp"
#include "fetch/sdist_hook.hpp"
#include "model/marker.hpp"
#include "ops/assemble.hpp"
#include "ops/measure.hpp"
#include "ops/placed.hpp"

namespace envctl::ops {
namespace {

// The Python distributions that a record counts as.
std::vector<Capability> distributions_of(const Record& record) {
  if (record.source == Source::base || record.source == Source::group) return {};
  if (record.source != Source::conda_forge) return {{record.name, record.version}};
  const auto needs_python = [](const Dependency& each) {
    return each.requirement.name == "conda::python";
  };
  return std::ranges::any_of(record.depends, needs_python) ? record.provides
                                                           : std::vector<Capability>();
}

// Only the extras are listed. The solver has met the other needs, some of them in ways that pip
// would not accept: MSCCL for NCCL, or a pin that a recipe relaxes.
std::string stub_metadata(const Capability& distribution, const Record& record,
                          const Manifest& manifest) {
  const auto whole = std::ranges::find_if(
      manifest.records, [&](const Record& each) { return same_identity(each, record); });
  std::set<std::string> lines;
  for (const Dependency& each : (whole != manifest.records.end() ? *whole : record).depends) {
    for (const std::string& extra : extras_in(each.requirement.marker)) {
      lines.insert(fmt::format("Provides-Extra: {}\n", extra));
      lines.insert(fmt::format("Requires-Dist: {}\n", each.requirement.str()));
    }
  }
  return fmt::format("Metadata-Version: 2.1\nName: {}\nVersion: {}\n{}", distribution.name,
                     distribution.version.str(), fmt::join(lines, ""));
}

void write_stubs(const Path& folder, const Lock& lock, const Manifest& manifest) {
  for (const Record& record : lock.packages) {
    for (const Capability& each : distributions_of(record)) {
      const std::string name =
          fmt::format("{}-{}.dist-info", replace_all(each.name, "-", "_"), each.version.str());
      write_file(folder / name / "METADATA", stub_metadata(each, record, manifest));
    }
  }
}

// The stack is pinned. Anything else may move, within what the locked packages ask of it.
std::string constraints_of(const Lock& lock, const Manifest& manifest) {
  std::string text;
  const auto constrain = [&](const Requirement& wanted) {
    const Record* provider = lock.provider_of(wanted.name);
    if (wanted.versions.empty() || contains(wanted.versions.str(), "|")) return;
    if (provider == nullptr) {
      if (!wanted.is_conda()) text += wanted.name + wanted.versions.str() + "\n";
      return;
    }
    const bool has_operator = contains("<>=!~", wanted.versions.str().substr(0, 1));
    if (manifest.guards(*provider)) return;
    for (const Capability& each : distributions_of(*provider)) {
      text += fmt::format("{}{}{}\n", each.name, has_operator ? "" : "==", wanted.versions.str());
    }
  };
  for (const Record& record : lock.packages) {
    for (const Dependency& each : record.depends) constrain(each.requirement);
    for (const Dependency& each : record.constrains) constrain(each.requirement);
    if (!manifest.guards(record)) continue;
    if (record.source == Source::base)
      text += fmt::format("{}=={}\n", record.name, record.version.str());
    for (const Capability& each : distributions_of(record)) {
      text += fmt::format("{}=={}\n", each.name, each.version.str());
    }
  }
  return text;
}

std::string file_name_of(std::string_view url) {
  url = url.substr(0, url.find_first_of("?#"));
  return percent_decode(url.substr(url.rfind('/') + 1));
}

// The wheel's own claim; `check` reads the truth from its binaries.
std::optional<Version> glibc_of(const WheelName& wheel) {
  std::optional<Version> oldest;
  for (const std::string& platform : wheel.platforms) {
    const auto parts = split(platform, '_');
    if (parts[0] != "manylinux" || parts.size() < 3) return std::nullopt;
    const auto glibc = Version::try_parse(fmt::format("{}.{}", parts[1], parts[2]));
    if (glibc && (!oldest || *glibc < *oldest)) oldest = glibc;
  }
  return oldest;
}

Record record_from(const Json& item) {
  const Json& stated = item.at("metadata");
  const WheelMetadata metadata{.name = normalize_name(stated.at("name").get<std::string>()),
                               .version = Version::parse(stated.at("version").get<std::string>()),
                               .requires_python = stated.value("requires_python", ""),
                               .requires_dist = stated.value("requires_dist", Strings()),
                               .extras = stated.value("provides_extra", Strings())};
  const Json& download = item.at("download_info");
  const Json archive = download.value("archive_info", Json::object());
  const std::string old_style = archive.value("hash", "");
  Record record{
      .name = metadata.name,
      .version = metadata.version,
      .file = file_name_of(download.at("url").get<std::string>()),
      .sha256 = archive.value("hashes", Json::object())
                    .value("sha256", std::string(split_once(old_style, "sha256=").second)),
      .outside = true};
  if (record.sha256.empty()) {
    throw Error("pip's index gives no SHA-256 for `{}`", record.file)
        .hint("download the file, and name it by its path");
  }
  record.depends = wheel_dependencies(record.file, metadata);
  std::ranges::transform(metadata.extras, std::back_inserter(record.extras), normalize_name);
  if (record.is_wheel()) {
    record.glibc = glibc_of(WheelName::parse(record.file));
  } else {
    record.recipe.emplace();
  }
  return record;
}

// A base may have no pip of its own; the host's can then work on its behalf.
Command pip_for(const Path& python) {
  Command pip{.argv = {python.native(), "-m", "pip"}, .variables = current_variables()};
  if (!run({.argv = {python.native(), "-c", "import pip"}}).ok()) {
    pip = fetch::require_pip();
    pip.argv.insert(pip.argv.end(), {"--python", python.native()});
  }
  if (!pip.variables) pip.variables = current_variables();
  for (const char* name : {"PIP_CONSTRAINT", "PIP_REQUIRE_VIRTUALENV", "PIP_USER", "PIP_TARGET"}) {
    pip.variables->erase(name);
  }
  return pip;
}

std::optional<std::string> likely_meant(const std::string& name, const Manifest& manifest) {
  Strings known;
  for (const Record& record : manifest.records) known.push_back(record.name);
  return contains(known, name) ? std::nullopt : closest(name, known);
}

Error offline_refusal(const std::vector<Requirement>& wanted, const Manifest& manifest) {
  Error error("`{}` cannot be resolved offline: not in the manifest or the lock",
              fmt::join(to_strings(wanted), "`, `"));
  if (const auto near = likely_meant(wanted.front().name, manifest)) {
    return std::move(error).hint(
        "did you mean `{}`? If not, make the lock on a node that has the network", *near);
  }
  return std::move(error).hint(
      "make the lock on a node that has the network, or give envctl the wheels with "
      "`envctl manifest add DIR`");
}

Error pip_refusal(const Outcome& outcome, const Strings& wanted, const Manifest& manifest) {
  for (const std::string& spec : wanted) {
    const std::string name = Requirement::parse(spec).name;
    if (!contains(outcome.err, fmt::format("requirement {} (from versions: none)", spec))) continue;
    const auto near = likely_meant(name, manifest);
    return Error("there is no package `{}` in the manifest, and pip finds none for this Python",
                 name)
        .hint("{}", near ? fmt::format("did you mean `{}`?", *near)
                         : "check its spelling, and that pip can reach PyPI");
  }
  const std::string_view causes =
      split_once(split_once(outcome.out, "caused by:").second, "To fix").first;
  return Error("pip cannot resolve {} against the stack{}{}", fmt::join(wanted, ", "),
               quote_tail(fetch::redact(outcome.err), causes.empty() ? 8 : 2),
               quote_tail(fetch::redact(causes), 10))
      .hint("loosen or drop that requirement; the stack changes only when you ask for it by name");
}

}  // namespace

std::vector<Record> ask_pip(const Workspace& workspace, const Manifest& manifest,
                            const solve::Solution& partial, const std::vector<Record>& settled) {
  const Strings wanted = to_strings(partial.unresolved);
  if (workspace.fetch_options().offline) throw offline_refusal(partial.unresolved, manifest);
  const TempFolder scratch = workspace.store().scratch();
  const Path stubs = scratch.path() / "stack";
  const Path constraints = scratch.path() / "constraints.txt";
  const Path report = scratch.path() / "report.json";
  Command pip = pip_for(bare_python(workspace, partial.lock, scratch.path() / "python"));
  write_stubs(stubs, partial.lock, manifest);
  (*pip.variables)["PYTHONPATH"] = stubs.native();
  pip.folder = workspace.folder();
  pip.argv.insert(pip.argv.end(),
                  {"install", "--dry-run", "--no-input", "--disable-pip-version-check", "--report",
                   report.native(), "--constraint", constraints.native()});
  pip.argv.push_back(fetch::leave_sdists_unrun(pip, scratch.path() / "hook"));
  pip.argv.insert(pip.argv.end(), wanted.begin(), wanted.end());

  const Step step(workspace.reporter(), fmt::format("Asking pip for {}", fmt::join(wanted, ", ")),
                  0);
  const auto try_with = [&](const std::string& pins) {
    write_file(constraints, constraints_of(partial.lock, manifest) + pins);
    return run(pip);
  };
  std::string pins;
  for (const Record& record : settled)
    pins += fmt::format("{}=={}\n", record.name, record.version.str());
  Outcome outcome = try_with(pins);
  if (!outcome.ok() && !pins.empty()) outcome = try_with("");
  if (!outcome.ok()) throw pip_refusal(outcome, wanted, manifest);

  const Json answer = parse_json(read_file(report), "pip's report");
  std::vector<Record> records;
  for (const Json& item : answer.at("install")) records.push_back(record_from(item));
  return records;
}

}  // namespace envctl::ops
