// Libraries that are missing or damaged; unbound.cpp explains symbols.
#include <algorithm>

#include "check/examination.hpp"
#include "check/sources.hpp"
#include "launch/names.hpp"

namespace envctl::check {
namespace {

std::string reason_unloadable(const Library& file) {
  if (!file.object) return file.damage;
  if (file.is_foreign()) return "it is built for another machine than x86-64";
  return file.object->kind() == elf::Kind::program ? "it is a program"
                                                   : "it is not a shared library";
}

void explain_bad_file(const Examination& exam, const Failure& failure) {
  const Loaded& bad = *failure.fault.culprit;
  const Loaded* asker = failure.fault.object;
  Strings lines{fmt::format("{} cannot be loaded: {}", exam.owners.describe(bad),
                            reason_unloadable(*bad.file))};
  if (asker != nullptr) {
    lines.push_back(fmt::format("{} needs it, and gets this copy because {}",
                                exam.owners.describe(*asker),
                                exam.owners.why_loaded(bad, nullptr)));
  }
  std::string fix = exam.is_installed(bad) ? "" : exam.owners.how_to_avoid(bad);
  if (fix.empty()) fix = exam.owners.how_to_reinstall(exam.owners.of(bad.file));
  report_failure(exam, failure, bad.path,
                 exam.owners.finding(Kind::bad_elf, severity_of(failure.need), bad, lines, fix));
}

bool is_listed_but_gone(const Examination& exam, const std::string& name) {
  return std::ranges::any_of(exam.inventory.packages(), [&](const Package& package) {
    return exam.findings.has(Kind::missing_file, package.distribution.metadata.string()) &&
           std::ranges::any_of(package.absent_files, [&](const std::string& file) {
             return Path(file).filename() == name;
           });
  });
}

/// An installed library of the same name but for its number, such as libcudart.so.11.0 for .12.
const Binary* other_release_of(const Examination& exam, std::string_view name) {
  const std::string stem = fmt::format("{}.so.", split_once(name, ".so").first);
  const auto& binaries = exam.inventory.binaries();
  const auto found = std::ranges::find_if(
      binaries, [&](const Binary& binary) { return binary.file_name().starts_with(stem); });
  return found != binaries.end() ? &*found : nullptr;
}

void explain_absent_family(const Examination& exam, const Failure& failure, const Loaded& asker,
                           const HostFamily& family) {
  const std::string line =
      fmt::format("{} needs `{}`, part of {}, which this node lacks", exam.owners.describe(asker),
                  failure.fault.name, family.title);
  report_failure(
      exam, failure, family.name + (failure.edge != nullptr ? asker.path : ""),
      exam.owners.finding(
          family.name == "driver" ? Kind::driver : Kind::missing_library, Severity::warning, asker,
          {line}, "nothing, if the compute nodes have it; run this check on one to be sure"));
}

/// Whether a module is one feature of a package whose other modules link.
bool is_feature(const Examination& exam, const Loaded& root) {
  const Binary* module = exam.inventory.binary(root.file);
  const auto is_sound_sibling = [&](const Use& use) {
    const Binary* other = exam.inventory.binary(use.object->file);
    return use.object == use.object->root && use.need == Need::required && other != nullptr &&
           other->package == module->package &&
           std::ranges::none_of(exam.survey.failures, [&](const Failure& each) {
             return each.fault.object != nullptr && each.fault.object->root == use.object;
           });
  };
  return module != nullptr && std::ranges::any_of(exam.survey.uses, is_sound_sibling) &&
         is_imported_on_demand(*module);
}

void explain_missing_library(const Examination& exam, const Failure& failure) {
  const std::string& name = failure.fault.name;
  const Loaded* asker = failure.fault.object != nullptr ? failure.fault.object : failure.caller;
  if (asker == nullptr || is_listed_but_gone(exam, name)) return;
  // Packages ship libraries for fabrics and frameworks that most users do not have.
  if (failure.need == Need::stray) return;
  if (const HostFamily* family = library_facts().host_family_of(name))
    return explain_absent_family(exam, failure, *asker, *family);

  Strings lines{fmt::format("{} needs `{}`, which the loader cannot find",
                            exam.owners.describe(*asker), name)};
  if (!exam.is_installed(*asker) && !exam.owners.how_to_avoid(*asker).empty()) {
    const auto rivals = exam.inventory.copies_of(asker->file->soname());
    if (!rivals.empty()) return report_shadowing(exam, failure, *asker, *rivals.front(), lines);
  }
  std::string fix = fmt::format("install the package that provides `{}`", name);
  Severity severity = failure.need == Need::required ? Severity::error : Severity::warning;
  if (const auto copies = exam.inventory.copies_of(name); !copies.empty()) {
    lines.push_back(fmt::format("{} is installed, but is not on its search path",
                                exam.owners.describe(*copies.front())));
    fix = fmt::format("link it with an RPATH to `{}`, or add that folder to LD_LIBRARY_PATH",
                      Path(copies.front()->path).parent_path());
  } else if (const Binary* other = other_release_of(exam, name)) {
    lines.push_back(fmt::format("the environment has {} instead", exam.owners.describe(*other)));
    fix = fmt::format("install a build of `{}` that uses `{}`, or the package that provides `{}`",
                      exam.owners.group_of(*asker), other->file_name(), name);
  } else if (glob_match_any(library_facts().optional_libraries, name)) {
    return;
  } else if (severity == Severity::error && is_feature(exam, *asker->root)) {
    severity = Severity::warning;
    lines.emplace_back("its package imports it only on demand");
  }
  report_failure(exam, failure, name,
                 exam.owners.finding(Kind::missing_library, severity, *asker, lines, fix));
}

}  // namespace

void report_failure(const Examination& exam, const Failure& failure, std::string_view cause,
                    Finding finding) {
  if (failure.edge != nullptr && !failure.edge->otherwise.empty()) {
    finding.lines.push_back(failure.edge->otherwise);
  } else if (failure.need >= Need::optional && finding.severity == Severity::warning) {
    finding.lines.emplace_back("this matters only if it is used");
  }
  exam.findings.add(cause, std::move(finding));
}

void report_shadowing(const Examination& exam, const Failure& failure, const Loaded& winner,
                      const Binary& rival, Strings lines) {
  const Loaded& asker = *failure.fault.object;
  lines.push_back(fmt::format("{} is loaded because {}", exam.owners.describe(winner),
                              exam.owners.why_loaded(winner, &asker)));
  lines.push_back(fmt::format("it hides {}, which would do", exam.owners.describe(rival)));
  std::string fix = exam.owners.how_to_avoid(winner);
  const std::string cause = fix.empty() ? winner.path : fix;
  if (fix.empty()) {
    fix = fmt::format("install builds that agree on `{}`, or preload `{}`", rival.file_name(),
                      rival.path);
  }
  // A base installation's module is no fault of a generation's, unless the generation breaks it.
  const Binary* victim = exam.inventory.binary(asker.root->file);
  const Binary* culprit = exam.inventory.binary(winner.file);
  const auto in_base = [](const Binary& binary) {
    return binary.site != nullptr && binary.site->role == Site::Role::base;
  };
  const bool ours = failure.need == Need::optional && victim != nullptr && in_base(*victim) &&
                    culprit != nullptr && !in_base(*culprit);
  report_failure(exam, failure, cause,
                 exam.owners.finding(Kind::shadowed_library,
                                     ours ? Severity::error : severity_of(failure.need), asker,
                                     std::move(lines), fix));
}

void examine_failures(const Examination& exam) {
  for (const Failure& failure : exam.survey.failures) {
    switch (failure.fault.type) {
      case Fault::Type::bad_file:
        // The launcher's way to say that there is no driver, where a stub would be found instead.
        if (!contains(failure.fault.culprit->path, launch::kNoDriverFolder)) {
          explain_bad_file(exam, failure);
        } else if (failure.fault.object != nullptr) {
          explain_missing_library(exam, failure);
        }
        break;
      case Fault::Type::missing_library:
        explain_missing_library(exam, failure);
        break;
      case Fault::Type::missing_version:
      case Fault::Type::undefined_symbols:
        explain_symbols(exam, failure);
        break;
    }
  }
}

}  // namespace envctl::check
