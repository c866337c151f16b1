#include "sync/verdict.hpp"

#include "base/hash.hpp"
#include "build/kernels.hpp"
#include "check/check.hpp"
#include "env/hints.hpp"
#include "env/prefix.hpp"
#include "host/distributions.hpp"
#include "host/probe.hpp"
#include "launch/names.hpp"
#include "sandbox/sandbox.hpp"
#include "solve/platform.hpp"
#include "sync/program_faults.hpp"

namespace envctl::sync {
namespace {

using check::Finding;
using trial::Failure;

constexpr const char* kAll = "the imports";

// The manifest vouches for a package if it has chosen all that the package stands on.
bool is_vouched_for(const std::string& name, const Lock& lock) {
  return std::ranges::none_of(lock.closure_of({name}), &Record::outside);
}

// Loading a file on this node says nothing of the target's GPUs, driver or glibc.
bool is_about_loading(const Finding& finding) {
  using enum check::Kind;
  const bool is_about_target =
      finding.kind == gpu_arch || finding.kind == driver || finding.kind == glibc;
  return finding.severity == check::Severity::error && !is_about_target &&
         contains(finding.object, ".so") && !finding.package.empty();
}

bool can_be_tried(const Finding& finding, const Lock& lock) {
  return is_about_loading(finding) && !is_vouched_for(finding.package, lock);
}

// The packages whose newest release the user may have ruled out.
Strings limited_names(const Request& request) {
  Strings names;
  for (const Request::Kind kind : {Request::Kind::package, Request::Kind::constraint}) {
    for (const Requirement& each : request.requirements(kind)) {
      const std::string range = each.versions.pep440();
      if (contains(range, "<") || contains(range, "==") || contains(range, "~="))
        names.push_back(each.name);
    }
  }
  return names;
}

// A list from `pip freeze` limits every package, and so none lags behind the others.
bool may_lag(const Record& record, const Strings& limited, const Lock& lock) {
  const auto is_free = [&](const Record* each) {
    return std::ranges::any_of(each->distributions(), [&](const Capability& distribution) {
      return !contains(limited, distribution.name);
    });
  };
  return !is_free(&record) && std::ranges::any_of(lock.closure_of({record.key()}), is_free);
}

std::string with_fix(const std::string& text, const std::string& fix) {
  return fix.empty() ? text : fmt::format("{}; {}", text, fix);
}

class Judge {
 public:
  Judge(const Workspace& workspace, const Lock& lock, const Path& generation,
        const std::string& contents)
      : workspace_(workspace), lock_(lock), generation_(generation), contents_(contents) {}

  Verdict judge() && {
    findings_ = check::check_generation(generation_, {}, workspace_.store().cache_folder("check"),
                                        contents_)
                    .findings;
    if (workspace_.options().trial) {
      try_imports();
    } else {
      verdict_.untried = {kAll};
    }
    std::ranges::move(
        program_faults(failures_, lock_, workspace_.manifest_of(lock_), workspace_.folder()),
        std::back_inserter(verdict_.faults));
    for (const Failure& failure : failures_) take(failure);
    for (const Record& record : lock_.packages) review(record);
    std::ranges::move(absent_programs(used_, lock_), std::back_inserter(verdict_.warnings));
    size_t others = 0;
    for (const Finding& finding : findings_) {
      if (finding.severity == check::Severity::error) {
        take(finding);
      } else if (finding.urgent) {
        // The import does not reach it, and the first use would.
        take(finding);
        verdict_.faults.back().is_minor = true;
        verdict_.faults.back().may_be_repaired &= finding.kind == check::Kind::module_abi;
      } else if (finding.kind != check::Kind::driver) {
        ++others;
      }
    }
    if (others != 0)
      verdict_.warnings.push_back(fmt::format("the check has {}; `envctl check` gives the details",
                                              counted(others, "warning")));
    return std::move(verdict_);
  }

 private:
  // A draft is about to be renamed or removed, so its name would only mislead.
  std::string relative(const std::string& text) const {
    return replace_all(text, generation_.native() + "/", "");
  }

  void try_imports() {
    trial::Request request{.python = env::Generation{"", generation_}.python(),
                           .readable = sandbox::foundations_of(lock_, workspace_.folder()),
                           .packages = asked_packages(workspace_, lock_)};
    request.readable.push_back(generation_);
    request.programs = workspace_.programs();
    request.command = workspace_.options().command;
    request.project = workspace_.folder();
    const bool is_users = !request.programs.empty() || !request.command.empty();
    for (const trial::Subject& each : *request.packages) used_.push_back(each.name);
    for (const Finding& finding : findings_) {
      if (can_be_tried(finding, lock_)) request.files.emplace_back(finding.package, finding.object);
    }
    if (request.packages->empty() && request.files.empty() && !is_users) return;
    has_tried_ = true;
    // Only a trial with nothing to say is remembered, since the rest may be this node's doing.
    const Target node = host::probe_target();
    const std::string key =
        fmt::format("{}\n{}\n{}\n{}\n{} {}", trial::trial_key(request), contents_, lock_.base,
                    fmt::join(base_versions(), " "), node.cpu, describe(node));
    const Path passed = workspace_.store().cache_folder("trial") / sha256(key);
    const Path hints = workspace_.store().cache_path("hints") / passed.filename();
    if (is_file(passed) && !is_users)
      return env::share_hints(hints, generation_ / launch::kHintsFolder);
    request.bytecode = trial_bytecode(workspace_);
    if (const auto live = env::Prefix(workspace_.prefix()).current()) request.earlier = live->root;
    sandbox::warn_if_unconfined("the packages that are tried", workspace_.reporter());
    const Step step(workspace_.reporter(), "Trying the imports", 0);
    trial::Report report = trial::run_trial(request);
    failures_ = std::move(report.failures);
    verdict_.files_read = std::move(report.files_read);
    for (const std::string& each : report.unlisted)
      verdict_.python_path += fmt::format("{{project}}{}:", each == "." ? "" : "/" + each);
    if (!report.unlisted.empty())
      verdict_.doubts.push_back("PYTHONPATH lacks " +
                                verdict_.python_path.substr(0, verdict_.python_path.size() - 1));
    if (!request.programs.empty()) used_ = std::move(report.used);
    env::share_hints(trial::hints_in(request.bytecode), generation_ / launch::kHintsFolder);
    if (failures_.empty() && !is_users &&
        std::ranges::none_of(lock_.packages, &Record::is_editable)) {
      env::share_hints(trial::hints_in(request.bytecode), hints);
      replace_file(passed, "");
    }
    has_tried_ = std::ranges::none_of(
        failures_, [](const Failure& each) { return each.package.empty() && each.place.empty(); });
  }

  // What the programs use comes first, so nothing steps back for the sake of another package.
  void spare_programs(resolve::Fault& fault) const {
    if (workspace_.programs().empty() || !has_tried_ || fault.package.empty() ||
        contains(used_, fault.package))
      return;
    fault.is_minor = true;
    fault.may_be_repaired = false;
  }

  // What the solver had to overrule, and what a build shows that its source did not.
  void review(const Record& record) {
    for (const auto& [wanted, reason, scope] : record.depends) {
      if (record.outside && !record.build_only && wanted.str() == solve::kPython && !reason.empty())
        verdict_.doubts.push_back(fmt::format("{}: {}", record.name, reason));
    }
    if (!record.recipe || record.build_only) return;
    if (built_.empty())
      built_ = host::read_distributions(
          generation_ /
          fmt::format("lib/python{}/site-packages", lock_.interpreter().python.leading(2)));
    const auto built = std::ranges::find(built_, record.name, &host::Distribution::name);
    if (built == built_.end()) return;
    if (is_file(built->metadata / build::kNoKernelsFile)) {
      verdict_.doubts.push_back("no GPU code in " + record.name);
      verdict_.warnings.push_back(fmt::format(
          "{} has CUDA sources, but its build made no GPU code; if it does not compile them at run "
          "time, set its environment variable for CUDA under `[build.{}]` in envctl.toml",
          record.label(), record.name));
    }
    Strings undeclared;
    for (const std::string& text : record.outside ? built->requirements : Strings()) {
      Requirement wanted = Requirement::parse(text);
      if (marker_holds(std::exchange(wanted.marker, ""), lock_.interpreter()) &&
          lock_.supplier_of(wanted.name) == nullptr &&
          !contains(lock_.request.requirements(Request::Kind::override), wanted.name,
                    &Requirement::name))
        undeclared.push_back(wanted.str());
    }
    if (undeclared.empty()) return;
    verdict_.faults.insert(verdict_.faults.begin(),
                           {.package = record.name,
                            .text = fmt::format("{} needs `{}`, which its source did not declare",
                                                record.label(), fmt::join(undeclared, "`, `")),
                            .is_minor = true,
                            .undeclared = undeclared});
  }

  Strings base_versions() const {
    Strings labels;
    for (const Record& record : lock_.packages) {
      if (record.source() == Source::base) labels.push_back(record.label());
    }
    return labels;
  }

  void take(const Failure& failure) {
    if ((!failure.file.empty() || !failure.place.empty()) && failure.kind == Failure::Kind::broken)
      return;
    if (failure.kind == Failure::Kind::not_tried) {
      const std::string name = !failure.package.empty() ? failure.package
                               : failure.place.empty()  ? kAll
                                                        : failure.place;
      if (contains(verdict_.untried, name) && !failure.place.empty()) return;
      verdict_.warnings.push_back(relative(with_fix(failure.text, failure.fix)));
      if (!contains(verdict_.untried, name)) verdict_.untried.push_back(name);
      return;
    }
    resolve::Fault fault{failure.package, relative(failure.text), failure.involved,
                         failure.missing_module, failure.missing_library};
    // The check may know whose symbol is missing, which no traceback says.
    for (const Finding& finding : findings_) {
      const bool is_related =
          finding.package == failure.package || contains(failure.involved, finding.package);
      if (finding.severity != check::Severity::error || !is_related || finding.culprit.empty())
        continue;
      fault.involved.insert(fault.involved.begin(), {finding.culprit, finding.package});
      fault.fix = relative(finding.fix);
    }
    const Record* record = lock_.provider_of(failure.package);
    if (fault.fix.empty() && record != nullptr && lock_.patches.contains(record->name))
      fault.fix = "its patch may be the cause";
    // The user's own code may well be unfinished.
    fault.is_minor =
        failure.is_in_a_part || (record != nullptr && record->is_editable() &&
                                 failure.missing_module.empty() && failure.involved.size() < 2);
    fault.missing_name = failure.missing_name;
    spare_programs(verdict_.faults.emplace_back(std::move(fault)));
  }

  void take(const Finding& finding) {
    const bool was_tried = has_tried_ && can_be_tried(finding, lock_);
    const auto failure = std::ranges::find(failures_, finding.object, &Failure::file);
    const bool has_passed =
        was_tried && (failure == failures_.end() || failure->kind == Failure::Kind::not_tried);
    // A module for another NumPy may load with a printed complaint, and crash when it is used.
    if (has_passed && finding.kind != check::Kind::module_abi) return;
    verdict_.faults.push_back(
        {.package = finding.package,
         .text = relative(fmt::format("{}: {}", check::kind_name(finding.kind),
                                      fmt::join(finding.lines, "\n    "))),
         .involved = {finding.culprit, finding.package},
         .missing_library = finding.missing,
         .fix = relative(finding.fix),
         .is_minor = has_passed || (was_tried && !finding.missing.empty())});
    if (was_tried) spare_programs(verdict_.faults.back());
  }

  const Workspace& workspace_;
  const Lock& lock_;
  const Path& generation_;
  const std::string& contents_;
  std::vector<Finding> findings_;
  std::vector<Failure> failures_;
  /// The packages that the programs use; with no program, those that were asked for.
  Strings used_;
  std::vector<host::Distribution> built_;
  bool has_tried_ = false;
  Verdict verdict_;
};

}  // namespace

Path trial_bytecode(const Workspace& workspace) {
  return workspace.scratch() / "bytecode";
}

Verdict judge(const Workspace& workspace, const Lock& lock, const Path& generation,
              const std::string& contents) {
  return Judge(workspace, lock, generation, contents).judge();
}

std::string Verdict::reservations() const {
  std::set<std::string> partial;
  // A name that a package lacks may be a slip of the program's.
  for (const resolve::Fault& each : faults)
    partial.insert(each.missing_name.empty() || !each.is_use ? each.package : "the program");
  std::string text;
  if (!partial.empty()) text += fmt::format("; not working in full: {}", fmt::join(partial, ", "));
  if (!untried.empty()) text += fmt::format("; not tried: {}", fmt::join(untried, ", "));
  for (const std::string& doubt : doubts) text += "; " + doubt;
  return text;
}

void add_trial(check::Report& report, const Path& python, std::optional<trial::Subjects> packages) {
  const trial::Request request{
      .python = python, .readable = {"/"}, .packages = std::move(packages), .as_user_has_it = true};
  for (const Failure& failure : trial::run_trial(request).failures) {
    const bool is_error = failure.kind == Failure::Kind::broken && !failure.is_in_a_part;
    Finding finding{.kind = check::Kind::import_failure,
                    .severity = is_error ? check::Severity::error : check::Severity::warning,
                    .package = failure.package,
                    .lines = {failure.text},
                    .fix = failure.fix,
                    .label = failure.package,
                    .missing = failure.missing_library,
                    .urgent = true};
    const auto culprit = std::ranges::find_if(
        failure.involved, [&](const std::string& each) { return each != failure.package; });
    if (culprit != failure.involved.end()) finding.culprit = *culprit;
    if (failure.kind == Failure::Kind::not_tried) {
      if (finding.fix.empty()) finding.fix = "try it on a node where the job will run";
    } else if (!failure.missing_module.empty()) {
      finding.fix =
          fmt::format("install the package that has the module `{}`", failure.missing_module);
    } else {
      finding.fix =
          fmt::format("install releases of {} that were published at about the same time",
                      finding.culprit.empty() ? failure.package + " and its dependencies"
                                              : failure.package + " and " + finding.culprit);
    }
    report.findings.push_back(std::move(finding));
  }
  std::ranges::stable_sort(report.findings, {}, &Finding::rank);
}

trial::Subjects asked_packages(const Workspace& workspace, const Lock& lock) {
  const Manifest& manifest = workspace.manifest_of(lock);
  std::vector<Requirement> asked;
  if (const std::string name = lock.request.profile(); !name.empty()) {
    const auto profile = std::ranges::find(manifest.profiles, name, &Profile::name);
    if (profile != manifest.profiles.end())
      std::ranges::transform(profile->depends, std::back_inserter(asked), &Dependency::requirement);
  }
  std::ranges::move(lock.request.requirements(), std::back_inserter(asked));
  const Strings limited = limited_names(lock.request);
  trial::Subjects subjects;
  for (const Requirement& wanted : asked) {
    const Record* record = lock.supplier_of(wanted.name);
    if (record == nullptr || record->build_only) continue;
    if (wanted.is_conda() && record->distributions().empty())
      subjects.push_back({.name = record->name, .is_program = true});
    for (const Capability& each : record->distributions()) {
      auto subject = std::ranges::find(subjects, each.name, &trial::Subject::name);
      if (subject == subjects.end())
        subject = subjects.insert(subject, {each.name, {}, may_lag(*record, limited, lock)});
      std::ranges::copy(wanted.extras, std::back_inserter(subject->extras));
    }
  }
  // Extensions of torch often take it that torch is imported first.
  std::ranges::stable_partition(subjects, [&](const trial::Subject& each) {
    return contains(manifest.names.held, each.name);
  });
  return subjects;
}

}  // namespace envctl::sync
