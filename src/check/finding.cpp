#include "check/finding.hpp"

#include <algorithm>
#include <array>

#include "base/path.hpp"

namespace envctl::check {

std::string_view kind_name(Kind kind) {
  static constexpr std::array kNames = {"missing-library",
                                        "undefined-symbol",
                                        "symbol-version",
                                        "cxx-abi",
                                        "underlinked",
                                        "shadowed-library",
                                        "shadowed-package",
                                        "missing-file",
                                        "gpu-arch",
                                        "driver",
                                        "glibc",
                                        "exec-stack",
                                        "bad-elf",
                                        "missing-variant",
                                        "missing-tool",
                                        "python-abi",
                                        "module-abi",
                                        "static-tls",
                                        "runtime-conflict",
                                        "unmet-requirement",
                                        "import-failure"};
  static_assert(kNames.size() == static_cast<size_t>(kLastKind) + 1);
  return kNames.at(static_cast<size_t>(kind));
}

std::string_view severity_name(Severity severity) {
  return severity == Severity::error ? "error" : "warning";
}

std::string Finding::message() const {
  return fmt::format("{}", fmt::join(lines, "; "));
}

size_t Report::count(Severity severity) const {
  return std::ranges::count(findings, severity, &Finding::severity);
}

void Findings::add(std::string_view cause, Finding finding) {
  const auto [place, fresh] =
      places_.try_emplace({finding.kind, std::string(cause)}, groups_.size());
  if (fresh) groups_.emplace_back();
  Group& group = groups_[place->second];
  group.objects.insert(finding.object);
  if (fresh || finding.rank() < group.finding.rank()) group.finding = std::move(finding);
}

bool Findings::blames(std::string_view package, std::string_view culprit) const {
  return std::ranges::any_of(groups_, [&](const Group& group) {
    return group.finding.package == package && group.finding.culprit == culprit;
  });
}

std::vector<Finding> Findings::sorted() const {
  std::vector<Finding> findings;
  for (const Group& group : groups_) {
    Finding& finding = findings.emplace_back(group.finding);
    Strings others;
    for (const std::string& object : group.objects) {
      const std::string name = Path(object).filename().string();
      if (object != finding.object && !contains(others, name)) others.push_back(name);
    }
    if (!others.empty()) finding.lines.push_back("the same goes for " + quote_some(others));
  }
  std::ranges::stable_sort(findings, {}, &Finding::rank);
  return findings;
}

std::string quote_some(const Strings& items) {
  constexpr size_t kShown = 3;
  std::string text;
  for (size_t index = 0; index < std::min(kShown, items.size()); ++index) {
    const char* separator = index == 0 ? "" : index + 1 == items.size() ? " and " : ", ";
    text += fmt::format("{}`{}`", separator, items[index]);
  }
  return items.size() > kShown ? fmt::format("{} and {} more", text, items.size() - kShown) : text;
}

}  // namespace envctl::check
