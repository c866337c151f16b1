// pip chooses files by its own rules, so each call describes a Python and platform that every wheel
// of the batch suits, and the hashes single out the locked ones.
#include <set>

#include "base/embedded.hpp"
#include "base/files.hpp"
#include "clients/client_calls.hpp"
#include "clients/clients.hpp"
#include "clients/newer_pip.hpp"
#include "clients/pip_settings.hpp"
#include "spec/wheel.hpp"

namespace envctl {
std::span<const EmbeddedFile> pip_hook_files();
}

namespace envctl::clients {
namespace {

// A file costs as much time as this many bytes, for its index page and its request.
constexpr uint64_t kBytesWorthAFile = 4 << 20;
// Less work than this does not pay for starting another pip.
constexpr uint64_t kBytesWorthACall = 32 << 20;

// The minor versions of Python 3 that a wheel's tags admit.
struct PythonRange {
  uint64_t least = 0;
  uint64_t most = UINT64_MAX;

  static PythonRange of(const WheelName& wheel) {
    const std::string& tag = contains(wheel.pythons, "py3") ? "py3" : wheel.pythons.back();
    const auto minor = parse_number(split_once(tag, "3").second);
    if (!minor) return {};
    const bool exact = tag.starts_with("cp") && !contains(wheel.abis, "abi3");
    return {*minor, exact ? *minor : UINT64_MAX};
  }

  PythonRange operator&(const PythonRange& other) const {
    return {std::max(least, other.least), std::min(most, other.most)};
  }
  bool empty() const { return least > most; }
};

const Index* tied_index(const Record& record, const Indexes& indexes) {
  return index_of(indexes, record.name, record.version.str());
}

struct WheelCall {
  Batch batch;
  PythonRange pythons;
  std::set<std::string> names;
  uint64_t bytes = 0;

  bool try_add(const Record& record, const Indexes& indexes) {
    if (!batch.empty() && tied_index(record, indexes) != tied_index(*batch[0], indexes))
      return false;
    const WheelName wheel = WheelName::parse(record.file);
    const PythonRange common = pythons & PythonRange::of(wheel);
    if (!batch.empty() && (common.empty() || names.contains(wheel.name))) return false;
    batch.push_back(&record);
    pythons = common;
    names.insert(wheel.name);
    bytes += record.size + kBytesWorthAFile;
    return true;
  }
};

Strings wheel_arguments(const Batch& batch) {
  PythonRange pythons;
  std::set<std::string> tags;
  for (const Record* record : batch) {
    const WheelName wheel = WheelName::parse(record->file);
    pythons = pythons & PythonRange::of(wheel);
    for (const std::string& abi : wheel.abis) tags.insert("--abi=" + abi);
    for (const std::string& platform : wheel.platforms) tags.insert("--platform=" + platform);
  }
  Strings arguments{"--only-binary=:all:", "--implementation=cp",
                    fmt::format("--python-version=3.{}", pythons.least)};
  arguments.insert(arguments.end(), tags.begin(), tags.end());
  return arguments;
}

std::string pinned_line(const Record& record) {
  std::string name = record.name;
  std::string version = record.version.str();
  if (record.is_wheel()) {
    const WheelName wheel = WheelName::parse(record.file);
    name = wheel.name;
    version = wheel.version.str();
  }
  return fmt::format("{}=={} --hash=sha256:{}\n", name, version, record.sha256);
}

Outcome pip_download(Command pip, const Batch& batch, const Path& folder, const Strings& further) {
  std::string requirements;
  for (const Record* record : batch) requirements += pinned_line(*record);
  write_file(folder / "requirements.txt", requirements);
  // A node's /tmp is often too small for these files, and pip's cache would keep a second copy.
  make_folders(folder / "tmp");
  (*pip.variables)["TMPDIR"] = (folder / "tmp").native();
  pip.argv.insert(pip.argv.end(),
                  {"download", "--quiet", "--no-deps", "--no-cache-dir", "--require-hashes",
                   "--ignore-requires-python", "--dest", (folder / "files").native(),
                   "--requirement", (folder / "requirements.txt").native()});
  pip.argv.insert(pip.argv.end(), further.begin(), further.end());
  Outcome outcome = run(pip);
  if (!contains(outcome.err, "No matching distribution")) return outcome;
  // To pip, an index that is down or refuses it has no files. Only its log tells them apart.
  pip.argv.insert(pip.argv.end(), {"--log", (folder / "log").native()});
  outcome = run(pip);
  const std::string log = outcome.ok() ? "" : read_file_if_exists(folder / "log").value_or("");
  for (const std::string_view line : split_lines(log)) {
    if (contains(line, "Could not fetch URL") && !contains(line, ": 404 "))
      outcome.err = split_once(line, " ").second;
  }
  return outcome;
}

void add_hook(Command& pip, const Path& folder) {
  write_file(folder / "hook/sitecustomize.py", pip_hook_files().front().bytes());
  std::string& path = (*pip.variables)["PYTHONPATH"];
  path = (folder / "hook").native() + (path.empty() ? "" : ":" + path);
}

Outcome download_with(Command pip, const Batch& batch, const Path& folder) {
  if (batch[0]->is_wheel())
    return pip_download(std::move(pip), batch, folder, wheel_arguments(batch));
  // With the hook, pip takes an sdist's metadata from the archive and runs none of its code.
  add_hook(pip, folder);
  (*pip.variables)["PIP_USE_PEP517"] = "1";
  return pip_download(std::move(pip), batch, folder,
                      {"--no-binary=" + batch[0]->name, "--no-build-isolation"});
}

// In variables, since other users can read a command line, and a URL may hold a password.
Command pip_for(const Record& record, const Indexes& indexes, const Path& tools) {
  Command pip = require_pip(tools);
  Variables& variables = *pip.variables;
  const auto as_url = [](const Index& index) {
    return contains(index.url, "://") ? index.url : "file://" + replace_all(index.url, " ", "%20");
  };
  const PipSettings site = PipSettings::of_site();
  // `pip download` would not read them from the `[install]` section of pip.conf.
  for (const auto& [key, name] : {std::pair{"index-url", "PIP_INDEX_URL"},
                                  {"extra-index-url", "PIP_EXTRA_INDEX_URL"},
                                  {"find-links", "PIP_FIND_LINKS"},
                                  {"no-index", "PIP_NO_INDEX"},
                                  {"trusted-host", "PIP_TRUSTED_HOST"}}) {
    if (!site.text(key).empty()) variables.try_emplace(name, site.text(key));
  }
  if (indexes.empty()) return pip;
  const Index* tied = tied_index(record, indexes);
  const bool uses_site = tied == nullptr && !site.is_on("no-index");
  Strings searched = uses_site ? site.words("extra-index-url") : Strings();
  Strings links = tied == nullptr ? site.words("find-links") : Strings();
  bool has_main = false;
  for (const Index& index : indexes) {
    if (tied != nullptr ? &index != tied : !index.packages.empty()) continue;
    (index.kind == Index::Kind::find_links ? links : searched).push_back(as_url(index));
    if (index.kind == Index::Kind::main) has_main = true;
  }
  if ((has_main || !uses_site) && !searched.empty()) variables["PIP_INDEX_URL"] = searched.back();
  variables["PIP_NO_INDEX"] = !uses_site && searched.empty() ? "1" : "0";
  // An empty value would leave pip.conf's in force.
  variables["PIP_EXTRA_INDEX_URL"] = fmt::format(" {}", fmt::join(searched, " "));
  variables["PIP_FIND_LINKS"] = fmt::format(" {}", fmt::join(links, " "));
  return pip;
}

// Indexes differ in the case and the separators of a file's name.
Path find_download(const Path& folder, const Record& record) {
  for (const std::string& name : list_folder(folder)) {
    if (normalize_name(name) == normalize_name(record.file)) return folder / name;
  }
  return {};
}

}  // namespace

std::vector<Batch> pip_batches(const Batch& records, const Indexes& indexes, unsigned at_once) {
  std::vector<WheelCall> calls;
  std::vector<Batch> sdists;
  for (const Record* record : records) {
    if (!record->is_wheel()) {
      sdists.push_back({record});
      continue;
    }
    std::ranges::stable_sort(calls, {}, &WheelCall::bytes);
    const auto takes_it = [&](WheelCall& call) {
      return (calls.size() >= at_once || call.bytes < kBytesWorthACall) &&
             call.try_add(*record, indexes);
    };
    if (std::ranges::none_of(calls, takes_it)) calls.emplace_back().try_add(*record, indexes);
  }
  std::ranges::stable_sort(calls, std::greater(), &WheelCall::bytes);
  std::vector<Batch> batches;
  batches.reserve(calls.size() + sdists.size());
  for (WheelCall& call : calls) batches.push_back(std::move(call.batch));
  batches.insert(batches.end(), sdists.begin(), sdists.end());
  return batches;
}

Command pip_for_stream(const Batch& batch, const Path& folder, const Indexes& indexes,
                       const Path& tools) {
  Command pip = pip_for(*batch[0], indexes, tools);
  add_hook(pip, folder);
  (*pip.variables)["ENVCTL_PIP_STREAMS"] = "1";
  // It names no package, so a pip that the hook does not reach ends at once.
  pip.argv.insert(pip.argv.end(), {"download", "--quiet", "--no-cache-dir", "--retries=0",
                                   "--dest=" + (folder / "files").native()});
  std::ranges::copy(wheel_arguments(batch), std::back_inserter(pip.argv));
  for (const Record* record : batch) {
    pip.input += fmt::format("{} {} {}\n", WheelName::parse(record->file).name, record->file,
                             record->sha256);
  }
  return pip;
}

std::vector<Fetched> fetch_with_pip(const Batch& batch, const Path& folder, const Indexes& indexes,
                                    const Path& tools) {
  Command pip = pip_for(*batch[0], indexes, tools);
  // An old pip would run an sdist's code rather than fail, so there its age is asked first.
  const bool is_wheel = batch[0]->is_wheel();
  Outcome outcome =
      download_with(is_wheel ? pip : newer_pip(pip, tools).value_or(pip), batch, folder);
  if (const auto newer = !outcome.ok() && is_wheel ? newer_pip(pip, tools) : std::nullopt) {
    outcome = download_with(*newer, batch, folder);
  }
  if (!outcome.ok()) throw client_failure("pip", batch, outcome);
  std::vector<Fetched> files;
  for (const Record* record : batch) {
    files.push_back({.file = find_download(folder / "files", *record)});
    if (files.back().file.empty()) throw client_failure("pip", {record}, outcome);
  }
  return files;
}

}  // namespace envctl::clients
