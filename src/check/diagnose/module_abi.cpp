// Modules that take a package's C API from a capsule, as NumPy's users do, show no symbol of it.
// But its headers compile their messages into the module, and those tell the release.
#include "check/diagnose/context.hpp"
#include "check/text_search.hpp"

namespace envctl::check {
namespace {

/// Reading megabytes would slow every check, so it takes a sign that the file may use the package.
bool is_worth_reading(const Context& context, const Binary& binary, const AbiBreak& abi) {
  constexpr size_t kSmallBytes = 1 << 20;
  const elf::Object& object = *binary.file->object;
  if (!contains(object.imports(), "PyImport_ImportModule", &elf::Symbol::name)) return false;
  if (object.constants().size() < kSmallBytes || binary.package == nullptr ||
      binary.package->distribution.name == library_facts().first.package) {
    return true;
  }
  return contains(binary.package->requirements(context.subject.interpreter()), abi.package,
                  &Requirement::name);
}

/// `required` if the package cannot be imported without this file.
Need need_of_old_build(const Context& context, const Use& use, const Binary& binary) {
  const Binary* module = context.inventory.binary(use.object->root->file);
  // The first package goes on without the API, and only warns.
  const bool of_first = top_name_of(binary.name) == library_facts().first.package;
  if (use.need != Need::required || module == nullptr || of_first) return Need::expected;
  const Import import = context.sources.import_of(*module);
  return import == Import::eager || import == Import::unseen ? Need::required : Need::expected;
}

void check_abi_break(const Context& context, const AbiBreak& abi, const Package& provider) {
  // A package is compiled with one release, so one new file answers for all.
  std::set<const Package*> decided{&provider};
  for (const Use& use : context.simulation.uses) {
    const Binary* binary = context.inventory.binary(use.object->file);
    if (use.need > Need::expected || binary == nullptr || binary->site == nullptr ||
        binary->site->role == Site::Role::standard_library || decided.contains(binary->package) ||
        !is_worth_reading(context, *binary, abi)) {
      continue;
    }
    const std::string_view constants = use.object->object().constants();
    if (!has_any_text(constants, abi.old_texts)) continue;
    if (has_any_text(constants, abi.new_texts)) {
      if (binary->package != nullptr) decided.insert(binary->package);
      continue;
    }
    const std::string group = context.owners.group_of(*use.object);
    const Need need = need_of_old_build(context, use, *binary);
    if (need == Need::required && binary->package != nullptr) decided.insert(binary->package);
    Finding finding = context.owners.finding(
        Kind::module_abi, need, *use.object,
        {fmt::format("{} was compiled for {} before {}", context.owners.describe(*binary),
                     abi.package, abi.since.str()),
         fmt::format("{} is installed, and does not work with such modules",
                     provider.distribution.label())},
        fmt::format(
            "{}, or install a newer `{}`",
            how_to_install(context.subject, fmt::format("{}<{}", abi.package, abi.since.str())),
            group));
    finding.culprit = abi.package;
    context.findings.add(group, std::move(finding));
  }
}

}  // namespace

void diagnose_module_abi(const Context& context) {
  for (const AbiBreak& abi : library_facts().abi_breaks) {
    const Package* provider = context.inventory.package(abi.package);
    if (provider == nullptr) continue;
    const auto version = Version::try_parse(provider->distribution.version);
    if (version && Version::parse(version->leading(3)) >= abi.since)
      check_abi_break(context, abi, *provider);
  }
}

}  // namespace envctl::check
