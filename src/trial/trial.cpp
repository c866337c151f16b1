#include "trial/trial.hpp"

#include <csignal>
#include <ranges>

#include "base/embedded.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/url.hpp"
#include "manifest/import_facts.hpp"
#include "manifest/libraries.hpp"
#include "sandbox/sandbox.hpp"
#include "spec/builtin.hpp"

namespace envctl {

std::span<const EmbeddedFile> trial_scripts();

namespace trial {
namespace {

// For which no module starts to load. Loading torch's libraries from a cold Lustre takes a while.
uint64_t patience_seconds() {
  constexpr uint64_t kDefault = 30;
  return std::max<uint64_t>(
      parse_number(variable("ENVCTL_TRIAL_SECONDS").value_or("")).value_or(kDefault), 1);
}

const Strings& cache_variables() {
  static const Strings kGlobs{"XDG_*", "*CACHE*", "HF_HOME", "SLURM_TMPDIR"};
  return kGlobs;
}

Json subjects_as_json(const std::optional<Subjects>& subjects) {
  if (!subjects) return {};
  Json list = Json::array();
  for (const Subject& each : *subjects)
    list.push_back({{"name", each.name},
                    {"extras", each.extras},
                    {"may_lag", each.may_lag},
                    {"is_program", each.is_program}});
  return list;
}

Json request_as_json(const Request& request) {
  Json files = Json::array();
  for (const auto& [package, file] : request.files)
    files.push_back({{"package", package}, {"file", file}});
  Strings programs, modules;
  for (const Path& each : request.programs) programs.push_back(each.native());
  std::ranges::copy(std::views::keys(import_facts().providers), std::back_inserter(modules));
  const Path here = fs::current_path();
  return {
      {"packages", subjects_as_json(request.packages)},
      {"programs", programs},
      {"public", modules},
      {"command", request.command},
      {"project", request.project.native()},
      {"folder",
       is_within(here, request.project) ? here.lexically_relative(request.project).native() : "."},
      {"bytecode", request.bytecode.native()},
      {"hints", hints_in(request.bytecode).native()},
      {"earlier", request.earlier.native()},
      {"files", files},
      {"strays", import_facts().strays},
      {"also", import_facts().also},
      {"caches", cache_variables()},
      {"seconds", patience_seconds()}};
}

Variables trial_variables(const Request& request, const Path& scratch) {
  Variables variables = current_variables();
  std::erase_if(variables, [&](const auto& each) {
    const std::string& name = each.first;
    return glob_match_any(cache_variables(), name) || sandbox::holds_a_secret(name, each.second) ||
           (!request.as_user_has_it && (name.starts_with("PYTHON") || name == "LD_PRELOAD"));
  });
  if (const auto home = variable("HOME"); home && request.as_user_has_it)
    variables.try_emplace("PYTHONUSERBASE", *home + "/.local");
  for (const char* name : {"HOME", "TMPDIR"}) variables[name] = scratch.native();
  variables["PYTHONDONTWRITEBYTECODE"] = "1";
  for (const auto& [name, value] : import_facts().variables) variables[name] = value;
  return variables;
}

// From "libGL.so.1: cannot open shared object file".
std::string missing_library_in(std::string_view text) {
  const size_t end = text.find(": cannot open shared object file");
  if (end == std::string_view::npos) return "";
  const size_t start = text.find_last_of(" \n/'\"(", end) + 1;
  return std::string(text.substr(start, end - start));
}

// A message may run to pages. Its first words say what is wrong.
std::string summary_of(std::string_view error) {
  constexpr size_t kLongest = 240;
  std::string line = replace_all(redact(error), "\n", " ");
  line = fmt::to_string(fmt::join(split_words(line), " "));
  // "(/path/of/a/draft/x.py)" would differ from run to run.
  for (size_t at = line.find(" (/"); at != std::string::npos; at = line.find(" (/"))
    line.erase(at, line.find(')', at) - at + 1);
  for (size_t at = line.find("/site-packages/"); at != std::string::npos;
       at = line.find("/site-packages/")) {
    const size_t start = line.find_last_of(" '\"`", at) + 1;
    line.erase(start, at + std::string_view("/site-packages/").size() - start);
  }
  // Advice to the code's author may follow.
  if (line.starts_with("AttributeError") && contains(line, "'. "))
    line.resize(line.find("'. ") + 1);
  if (line.size() <= kLongest) return line;
  return line.substr(0, line.rfind(' ', kLongest)) + " ...";
}

// What this node lacks, if that is the cause.
std::optional<ImportFacts::Need> need_behind(const std::string& causes, const std::string& soname) {
  if (const HostFamily* family = library_facts().host_family_of(soname)) {
    return ImportFacts::Need{fmt::format("{} (`{}`)", family->title, soname)};
  }
  for (const ImportFacts::Need& need : import_facts().needs) {
    if (std::ranges::any_of(need.words,
                            [&](const std::string& each) { return contains(causes, each); }))
      return need;
  }
  const LibrarySource* source = library_facts().source_of(soname);
  if (source == nullptr || !source->from_site) return std::nullopt;
  return ImportFacts::Need{
      .title = source->title,
      .fix = fmt::format("load the site's module, or run `envctl add conda::{}`", source->conda)};
}

std::string action_of(const Json& report) {
  if (report.contains("own_command")) return kCommand;
  if (report.contains("place")) {
    Strings parts = report.at("names");
    parts.insert(parts.begin(), report.at("module"));
    return fmt::format("{}: `{}{}`", report.value("place", ""), parts.size() == 1 ? "import " : "",
                       fmt::join(parts, "."));
  }
  if (report.contains("command"))
    return fmt::format("the command `{}`", report.value("command", ""));
  if (report.contains("file"))
    return fmt::format("loading `{}`", Path(report.value("file", "")).filename());
  return fmt::format("`import {}`", report.at("modules").at(0).get<std::string>());
}

Failure read_failure(const Json& report) {
  Failure failure{
      .package = report.at("package"),
      .is_in_a_part = report.value("part", "extra") != "extra" || !report.value("certain", true),
      .file = report.value("file", ""),
      .involved = report.at("involved"),
      .missing_module = report.value("missing", ""),
      .missing_name = report.value("lacks", ""),
      .place = report.value("place", report.contains("own_command") ? kCommand : ""),
      .vendored = report.value("vendored", ""),
      .is_command = report.contains("own_command"),
      .may_be_repaired = report.value("may_be_repaired", !report.contains("own_command"))};
  const std::string causes = report.value("causes", ""), outcome = report.at("outcome");
  const std::string error = summary_of(report.value("error", "")), action = action_of(report);
  if (error.starts_with("AssertionError: its version"))
    failure.asserted_version = report.value("version", "");
  failure.missing_library = missing_library_in(causes);
  for (const auto& [words, package] : import_facts().blame) {
    if (contains(causes, words)) failure.involved.insert(failure.involved.begin(), package);
  }
  const int signal = report.value("signal", 0);
  failure.kind = Failure::Kind::not_tried;
  if (const auto need = need_behind(causes, failure.missing_library)) {
    failure.text = fmt::format("{} needs {}, which this node lacks", action, need->title);
    failure.fix = need->fix;
  } else if (outcome == "hang") {
    failure.text = fmt::format("{} made no progress for {} seconds, so envctl stopped it", action,
                               patience_seconds());
    failure.fix = "to wait longer, set ENVCTL_TRIAL_SECONDS=120";
  } else if (outcome == "order") {
    failure.text =
        fmt::format("{} works alone, but not after the other packages: {}", action, error);
    failure.fix = "import it first";
  } else if (report.value("refused", false)) {
    failure.text =
        fmt::format("{} uses the network or a file outside the sandbox, so it was not tried: {}",
                    action, error);
  } else if (signal == SIGILL || signal == SIGKILL || error.starts_with("MemoryError") ||
             contains(causes, "failed to map segment")) {
    failure.text =
        fmt::format("{} needs another CPU or more memory than this node gives: {}", action, error);
  } else {
    failure.kind = Failure::Kind::broken;
    failure.text = fmt::format("{} fails: {}", action, error);
  }
  return failure;
}

// Nobody asked for a subpackage, and many need optional packages. So its failure counts only if
// something has changed under it: another package, or what an environment used to have.
bool is_from_a_change(const Failure& failure) {
  if (failure.kind != Failure::Kind::broken) return false;
  if (!failure.missing_module.empty()) {
    return contains(import_facts().taken_for_granted, failure.missing_module) ||
           contains(import_facts().removed_from_python, failure.missing_module);
  }
  return std::ranges::any_of(failure.involved,
                             [&](const std::string& each) { return each != failure.package; });
}

// A project on a cluster often has `data`, or `data/imagenet`, as a link to another file system.
std::vector<Path> linked_folders(const Path& project) {
  constexpr size_t kMost = 100;
  std::vector<Path> folders;
  boost::system::error_code ignored;
  const auto options = fs::directory_options::skip_permission_denied;
  for (fs::recursive_directory_iterator each(project, options), end;
       each != end && folders.size() < kMost; each.increment(ignored)) {
    const bool is_hidden = each->path().filename().native().starts_with('.');
    if (is_hidden || each.depth() == 1) each.disable_recursion_pending();
    if (!is_hidden && fs::is_symlink(each->symlink_status(ignored)) && is_folder(each->path()) &&
        !sandbox::links_into_home(each->path(), {project}))
      folders.push_back(fs::canonical(each->path()));
  }
  return folders;
}

}  // namespace

Report run_trial(const Request& request) {
  const TempFolder scratch;
  const Path scripts = scratch.path() / "trial", home = scratch.path() / "home";
  for (const EmbeddedFile& script : trial_scripts())
    write_file(scripts / script.name, script.bytes());
  write_file(scripts / "request.json", format_json(request_as_json(request)));
  make_folders(home);
  sandbox::Sandbox sandbox{.readable = request.readable, .writable = {home}};
  sandbox.readable.push_back(scripts);
  if (!request.earlier.empty()) sandbox.readable.push_back(request.earlier);
  if (!request.bytecode.empty()) {
    write_file(request.bytecode / "used", "");
    remove_tree(hints_in(request.bytecode));
    sandbox.writable.push_back(request.bytecode);
  }
  std::vector<Path> sources =
      request.command.empty() ? std::vector<Path>() : linked_folders(request.project);
  if (!request.programs.empty() || !request.command.empty()) sources.push_back(request.project);
  for (const Path& each : request.programs)
    sources.insert(sources.end(), {each, each.parent_path()});
  std::ranges::remove_copy_if(sources, std::back_inserter(sandbox.readable), sandbox::holds_home);
  const Outcome outcome = sandbox::run_confined(
      sandbox, {.argv = {request.python.native(), (scripts / "envctl_trial.py").native(),
                         (scripts / "request.json").native(), (home / "report.json").native()},
                .variables = trial_variables(request, home),
                .folder = home,
                .supervised = true});
  const auto text = read_file_if_exists(home / "report.json");
  // Many an import writes a cache, and is not to blame if it cannot.
  if (auto full = full_disk_in(outcome.ok() && text ? *text : outcome.err,
                               "the imports cannot be tried: a disk is full"))
    throw std::move(*full).hint("set TMPDIR to a directory with more free space");
  if (!outcome.ok() || !text) {
    return {{{.kind = Failure::Kind::not_tried,
              .text = fmt::format("the imports could not be tried: Python ended with status {}{}",
                                  outcome.status, quote_tail(outcome.err, 3))}}};
  }
  std::vector<Failure> failures;
  const Json whole = parse_json(*text, "the trial's report");
  for (const auto& [name, why] : whole.value("unreadable", StringMap()))
    failures.push_back({.kind = Failure::Kind::not_tried, .package = name, .text = why});
  for (const Json& report : whole.at("failures")) {
    // A part may be there only for those who ask for another extra.
    if (report.contains("part") && report.at("optional").get<bool>()) continue;
    Failure failure = read_failure(report);
    if (report.value("part", "") != "subpackage" || is_from_a_change(failure))
      failures.push_back(std::move(failure));
  }
  return {std::move(failures), whole.value("read", Strings()), whole.value("used", Strings()),
          whole.value("unlisted", Strings())};
}

std::string trial_key(const Request& request) {
  std::string text = fmt::format("{}{}{}", builtin_text("imports.toml"), request.files.size(),
                                 format_json(subjects_as_json(request.packages)));
  for (const EmbeddedFile& script : trial_scripts()) text += script.bytes();
  return sha256(text);
}

}  // namespace trial
}  // namespace envctl
