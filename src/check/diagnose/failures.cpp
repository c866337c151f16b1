// Sends each failure to its explanation, and explains files that the loader refuses.
#include "check/diagnose/context.hpp"
#include "launch/names.hpp"

namespace envctl::check {
namespace {

std::string reason_unloadable(const Library& file, Arch arch) {
  if (!file.object) return file.damage;
  if (const auto other = elf::arch_of(file.bytes()); other && other != arch)
    return fmt::format("it is built for {}, and Python for {}", *other, arch);
  if (file.is_foreign()) return fmt::format("it is built for another machine than {}", arch);
  return file.object->kind() == elf::Kind::program ? "it is a program"
                                                   : "it is not a shared library";
}

void explain_bad_file(const Context& context, const Failure& failure) {
  const Loaded& bad = *failure.fault.culprit;
  const Loaded* asker = failure.fault.object;
  Strings lines{fmt::format("{} cannot be loaded: {}", context.owners.describe(bad),
                            reason_unloadable(*bad.file, context.subject.arch))};
  if (asker != nullptr) {
    lines.push_back(fmt::format("{} needs it, and gets this copy because {}",
                                context.owners.describe(*asker),
                                context.owners.why_loaded(bad, nullptr)));
  }
  std::string fix = context.is_installed(bad) ? "" : context.owners.how_to_avoid(bad);
  if (fix.empty()) fix = how_to_reinstall(context.subject, context.owners.of(bad.file));
  report_failure(context, failure, bad.path,
                 context.owners.finding(Kind::bad_elf, failure.need, bad, lines, fix));
}

void explain_static_tls(const Context& context, const Failure& failure) {
  const Loaded& object = *failure.fault.object;
  if (failure.need == Need::unused) return;
  const uint64_t bytes = object.object().static_tls_bytes();
  const uint64_t reserve = context.loader.static_tls_reserve();
  Strings lines{fmt::format("{} needs {} of static TLS, and the loader has {}",
                            context.owners.describe(object), counted(bytes, "byte"),
                            bytes > reserve ? "under " + counted(reserve + 1, "byte")
                                            : "given its reserve to others"),
                "loading it fails with `cannot allocate memory in static TLS block`"};
  if (object.root != &object) lines.push_back(context.owners.describe(*object.root) + " needs it");
  // A module cannot be preloaded into the programs that Python starts: it needs the interpreter.
  const std::string preload =
      object.root != &object ? fmt::format("set LD_PRELOAD={}, or ", object.path) : "";
  report_failure(
      context, failure, object.path,
      context.owners.finding(
          Kind::static_tls, failure.need, object, lines,
          fmt::format(
              "{}set GLIBC_TUNABLES=glibc.rtld.optional_static_tls={} (glibc 2.32 or newer)",
              preload, bytes + reserve)));
}

/// What a user imports to load this file.
std::string import_name_of(const Context& context, const Loaded& root) {
  const Binary* binary = context.inventory.binary(root.file);
  return binary != nullptr ? std::string(top_name_of(binary->name)) : root.path;
}

}  // namespace

bool Context::explain_by_loss_of(std::string_view file) const {
  const std::string_view name = file.substr(file.rfind('/') + 1);
  bool is_error = false;
  for (const Failure& failure : simulation.failures) {
    if (failure.fault.type != Fault::Type::missing_library) continue;
    // A soname is often a link to the file that has the whole version.
    if (name != failure.fault.name && !name.starts_with(failure.fault.name + ".")) continue;
    explained.insert(&failure);
    is_error |= failure.need == Need::required;
  }
  return is_error;
}

void report_failure(const Context& context, const Failure& failure, std::string_view cause,
                    Finding finding) {
  if (failure.edge != nullptr && !failure.edge->otherwise.empty()) {
    finding.lines.push_back(failure.edge->otherwise);
  } else if (failure.after != nullptr) {
    finding.lines.push_back(fmt::format("this happens only if `{}` is imported first",
                                        import_name_of(context, *failure.after)));
  } else if (failure.need >= Need::optional && finding.severity == Severity::warning) {
    finding.lines.emplace_back("this matters only if it is used");
  }
  context.findings.add(cause, std::move(finding));
}

void report_shadowing(const Context& context, const Failure& failure, const Loaded& winner,
                      const Binary& copy, Strings lines) {
  const Loaded& asker = *failure.fault.object;
  lines.push_back(fmt::format("{} is loaded because {}", context.owners.describe(winner),
                              context.owners.why_loaded(winner, &asker)));
  lines.push_back(fmt::format("it hides {}, which would do", context.owners.describe(copy)));
  std::string fix = context.owners.how_to_avoid(winner);
  const std::string cause = fix.empty() ? winner.path : fix;
  if (fix.empty()) {
    fix = fmt::format("set LD_PRELOAD={}, or install builds that agree on `{}`", copy.path,
                      copy.file_name());
    if (failure.after != nullptr) {
      fix = fmt::format("import `{}` before `{}`, or set LD_PRELOAD={}",
                        import_name_of(context, *asker.root),
                        import_name_of(context, *failure.after), copy.path);
    }
  }
  // A base installation's module is no fault of a generation's, unless the generation breaks it.
  const Binary* victim = context.inventory.binary(asker.root->file);
  const Binary* culprit = context.inventory.binary(winner.file);
  const auto in_base = [](const Binary& binary) {
    return binary.site != nullptr && binary.site->role == Site::Role::base;
  };
  const bool ours = failure.need == Need::optional && victim != nullptr && in_base(*victim) &&
                    culprit != nullptr && !in_base(*culprit);
  Finding finding = context.owners.finding(
      Kind::shadowed_library, ours ? Need::required : failure.need, asker, std::move(lines), fix);
  finding.culprit = context.owners.of(winner.file).distribution_name();
  report_failure(context, failure, cause, std::move(finding));
}

void diagnose_failures(const Context& context) {
  for (const Failure& failure : context.simulation.failures) {
    if (context.explained.contains(&failure)) continue;
    switch (failure.fault.type) {
      case Fault::Type::bad_file:
        // The launcher's way to say that there is no driver, where a stub would be found instead.
        if (!contains(failure.fault.culprit->path, launch::kNoDriverFolder)) {
          explain_bad_file(context, failure);
        } else if (failure.fault.object != nullptr) {
          explain_missing_library(context, failure);
        }
        break;
      case Fault::Type::missing_library:
        explain_missing_library(context, failure);
        break;
      case Fault::Type::static_tls:
        explain_static_tls(context, failure);
        break;
      case Fault::Type::missing_version:
      case Fault::Type::undefined_symbols:
        explain_symbols(context, failure);
        break;
    }
  }
}

}  // namespace envctl::check
