#include "resolve/repair.hpp"

#include <ranges>
#include <set>

#include "manifest/import_facts.hpp"
#include "manifest/libraries.hpp"
#include "solve/platform.hpp"

namespace envctl::resolve {
namespace {

// The numbers that change when a package breaks its users: 2 of 2.3.1, and 0.3 of 0.3.1.
std::string series_of(const Version& version) {
  return version.leading(version.part(0) == 0 ? 2 : 1);
}

// Packages take about a year to catch up with a series of Python. Empty if the series is unknown.
std::string day_in_use(const std::string& series) {
  const auto published = import_facts().python_published.find(series);
  if (published == import_facts().python_published.end()) return "";
  return day_text(day_number(published->second) + 365);
}

std::string known_range_for(const std::string& missing_name) {
  for (const auto& [name, range] : import_facts().removed) {
    if (glob_match(name, missing_name)) return range;
  }
  return "";
}

class Proposer {
 public:
  Proposer(const Fault& fault, const Lock& lock, const Strings& fixed, const Manifest& manifest,
           ReleaseHistory& history)
      : fault_(fault), lock_(lock), fixed_(fixed), manifest_(manifest), history_(history) {
    for (const std::string& name : fault.involved) involve(name);
    involve(fault.package);
    // A package that checks another's version says so in its error.
    for (const std::string_view word : split_words(
             fault.is_use && !fault.missing_name.empty() ? "" : std::string_view(fault.text))) {
      const std::string name = normalize_name(word.substr(0, word.find_first_of("<>=!,:;")));
      if (manifest.is_on_indexes(name)) involve(name);
    }
    if (contains(import_facts().removed_from_python, fault.missing_module))
      involved_.insert(involved_.begin(), std::string(solve::kPython));
  }

  std::vector<Repairs> propose(size_t wanted) && {
    if (!fault_.undeclared.empty()) return {declare_needs()};
    const bool is_own_doing = fault_.is_use && involved_.size() < 2;
    using Step = void (Proposer::*)();
    for (const Step step :
         {&Proposer::supply_library, &Proposer::supply_module, &Proposer::step_back_as_known,
          &Proposer::step_back_as_noted, &Proposer::look_up_days,
          is_own_doing ? &Proposer::step_back_to_code : &Proposer::step_back_involved,
          is_own_doing ? &Proposer::step_back_involved : &Proposer::step_back_to_code,
          &Proposer::step_back_all_to_code, &Proposer::step_back_dependencies,
          &Proposer::step_back_python, &Proposer::step_back_without_days}) {
      // Only another release of the package itself can bring a name back.
      const bool is_about_others = step == &Proposer::step_back_all_to_code ||
                                   step == &Proposer::step_back_dependencies ||
                                   step == &Proposer::step_back_python;
      if (is_about_others && is_own_doing && !fault_.missing_name.empty()) continue;
      if (proposals_.size() < wanted && (fault_.is_use || !involved_.empty())) (this->*step)();
    }
    return std::move(proposals_);
  }

 private:
  void involve(const std::string& name) {
    if (lock_.version_of(name) && !contains(involved_, name)) involved_.push_back(name);
  }

  bool is_free(const std::string& name) const {
    return lock_.version_of(name) && !contains(fixed_, name);
  }

  std::string label_of(const std::string& name) const {
    const auto version = lock_.version_of(name);
    return version ? fmt::format("{} {}", name, version->str()) : "";
  }

  std::string day_of(const std::string& name) const {
    return days_.contains(name) ? days_.at(name) : "";
  }

  // The Python distributions that a package needs, directly or at any depth.
  Strings dependencies_of(const std::string& name, bool directly) const {
    Strings direct, names;
    for (const Dependency& each : lock_.provider_of(name)->depends)
      direct.push_back(each.requirement.name);
    for (const Record* record : lock_.closure_of(direct)) {
      for (const Capability& each : record->distributions()) {
        if (each.name != name && (!directly || contains(direct, each.name)))
          names.push_back(each.name);
      }
    }
    std::ranges::sort(names);
    return names;
  }

  void look_up_days() {
    std::vector<Capability> releases;
    for (const Record* record : lock_.closure_of(involved_)) {
      if (is_direct_reference(*record)) continue;
      for (Capability& each : record->distributions()) {
        if (manifest_.is_on_indexes(each.name) &&
            (contains(involved_, each.name) || !manifest_.guards(each.name)))
          releases.push_back(std::move(each));
      }
    }
    days_ = history_.days_of(releases);
    days_[std::string(solve::kPython)] = day_in_use(lock_.version_of(solve::kPython)->leading(2));
  }

  // Their numbers go together, and an index may have lost some releases of one.
  Repairs with_companions(Repairs repairs) const {
    Repairs further;
    for (Repair& each : repairs) {
      const auto companion = import_facts().companions.find(each.requirement.name);
      if (each.kind == Repair::Kind::add || companion == import_facts().companions.end() ||
          !is_free(companion->second))
        continue;
      Specifier& range = each.requirement.versions;
      const auto theirs = history_.newest({.name = companion->second, .versions = range}, "");
      if (theirs && range.str().starts_with("<=")) range = Specifier::parse("<=" + theirs->str());
      further.emplace_back(each).requirement.name = companion->second;
    }
    repairs.insert(repairs.begin(), further.begin(), further.end());
    return repairs;
  }

  void offer(Repairs repairs) {
    // Where the releases that have a name are known, no others are worth an install.
    if (known_ &&
        contains(repairs, known_->name, [](const Repair& each) { return each.requirement.name; }))
      return;
    repairs = with_companions(std::move(repairs));
    const auto specs = [](const Repairs& list) {
      Strings texts;
      for (const Repair& each : list) texts.push_back(each.requirement.str());
      return texts;
    };
    if (!repairs.empty() && !contains(proposals_, specs(repairs), specs))
      proposals_.push_back(std::move(repairs));
  }

  // The package nearest to where it failed.
  std::string victim() const {
    const auto found = std::ranges::find_if(
        involved_, [](const std::string& each) { return each != solve::kPython; });
    return found != involved_.end() ? *found : involved_.empty() ? "" : involved_.front();
  }

  void offer_to_add(const std::string& spec, std::string_view what) {
    const std::string label = label_of(victim());
    if (label.empty())
      return offer({{Repair::Kind::add, Requirement::parse(spec), "", fault_.text}});
    offer({{Repair::Kind::add, Requirement::parse(spec), label,
            fmt::format("{} needs `{}` but does not list it as a dependency", label, what)}});
  }

  // The fault has a line for each, or one for all.
  std::string reason_to_add(const std::string& spec) const {
    const auto lines = split_lines(fault_.text);
    const auto place =
        static_cast<size_t>(std::ranges::find(fault_.undeclared, spec) - fault_.undeclared.begin());
    return std::string(trim(lines[std::min(place, lines.size() - 1)]));
  }

  Repairs declare_needs() const {
    Repairs repairs;
    for (const std::string& spec : fault_.undeclared)
      repairs.push_back({Repair::Kind::add, Requirement::parse(spec),
                         fault_.is_use ? "" : label_of(fault_.package), reason_to_add(spec)});
    return repairs;
  }

  void supply_library() {
    const std::string& soname = fault_.missing_library;
    if (soname.empty()) return;
    for (const auto& [package, avoids, use] : library_facts().replacements) {
      if (!contains(involved_, package) || !glob_match_any(avoids, soname)) continue;
      offer({{Repair::Kind::add, Requirement::parse(use), "",
              fmt::format("it takes the place of {}, which needs `{}`", package, soname)}});
    }
    const LibrarySource* source = library_facts().source_of(soname);
    if (source == nullptr || source->from_site) return;
    const std::string number(split_once(split_once(soname, ".so.").second, ".").first);
    if (!source->pypi.empty()) offer_to_add(replace_all(source->pypi, "{}", number), soname);
    if (!source->conda.empty()) offer_to_add(std::string(kCondaPrefix) + source->conda, soname);
  }

  // Anyone may register a module's name, and private code that imports `utils` means its own.
  void supply_module() {
    const std::string& module = fault_.missing_module;
    const StringMap& providers = import_facts().providers;
    if (providers.contains(module)) return offer_to_add(providers.at(module), module);
    const std::string name = normalize_name(module);
    const bool is_known = contains(manifest_.names.family, name) ||
                          (!manifest_.guards(name) && !manifest_.offering(name).empty());
    if (!name.empty() && is_known && lock_.provider_of(name) == nullptr) offer_to_add(name, module);
  }

  // What the packages that cannot move, or are no newer than the day, ask of a package.
  Requirement range_for(const std::string& name, const std::string& day) const {
    std::string range = "<" + lock_.version_of(name)->str();
    for (const Record& record : lock_.packages) {
      const std::string theirs = day_of(record.name);
      if (!contains(fixed_, record.name) && (theirs.empty() || theirs > day)) continue;
      for (const Dependency& each : record.depends) {
        if (each.requirement.name == name) range += "," + each.requirement.versions.pep440();
      }
    }
    for (const Requirement& each : lock_.request.requirements()) {
      if (each.name == name) range += "," + each.versions.pep440();
    }
    return {.name = name, .versions = Specifier::parse(range)};
  }

  // Where nothing of that day has a wheel for this Python, the oldest that has one is nearest.
  std::optional<Version> release_by(const std::string& name, const std::string& day) const {
    if (name != solve::kPython) {
      const Requirement range = range_for(name, day);
      const auto found = history_.newest(range, day);
      return found ? found : history_.oldest(range);
    }
    // One series back at a time, since each takes wheels of other packages with it.
    const Version python = *lock_.version_of(name);
    const std::string older = fmt::format("{}.{}", python.part(0), python.part(1) - 1);
    return import_facts().python_published.contains(older) ? std::optional(Version::parse(older))
                                                           : std::nullopt;
  }

  Repair hold_back(const std::string& name, const std::string& range,
                   const std::string& broken) const {
    const std::string with = name == broken ? "" : fmt::format("with {}, ", label_of(name));
    return {Repair::Kind::hold_back, Requirement::parse(name + range),
            name == broken ? "" : label_of(broken), with + fault_.text};
  }

  void step_back_as_known() {
    const std::string spec = known_range_for(fault_.missing_name);
    const Requirement range = spec.empty() ? Requirement() : Requirement::parse(spec);
    if (!is_free(range.name) || range.versions.contains(*lock_.version_of(range.name))) return;
    offer({hold_back(range.name, range.versions.str(), fault_.package)});
    known_ = range;
  }

  void step_back_as_noted() {
    const auto& noted = fault_.authors_version;
    if (noted && is_free(fault_.package) && noted < lock_.version_of(fault_.package))
      offer({hold_back(fault_.package, "<=" + noted->without_local().str(), fault_.package)});
  }

  // Most names go only after years of warnings, so a year before the release that fails comes
  // first.
  Strings likely_days(const std::string& name) const {
    Strings days = history_.days_of_code();
    if (day_of(name).empty()) return days;
    const auto years_back = [&](int years) {
      return day_text(day_number(day_of(name)) - 365 * years);
    };
    if (days.empty()) return {years_back(1), years_back(3), years_back(5)};
    // Code is often copied from an earlier paper, with the releases that that one used.
    const int begun = day_number(days.back());
    days.push_back(day_text(begun - 365));
    if (!fault_.missing_name.empty() && !fault_.is_minor) days.push_back(day_text(begun - 2 * 365));
    if (days.front() < years_back(2) && !(fault_.is_minor && fault_.is_costly))
      days.insert(days.begin(), years_back(1));
    return days;
  }

  // Python may follow it back, unless that is fixed.
  std::optional<Repair> step_back_to(const std::string& name, const std::string& day) const {
    if (!is_free(name) || !manifest_.is_on_indexes(name) ||
        is_direct_reference(*lock_.provider_of(name)) ||
        (days_.contains(name) && day_of(name) <= day))
      return std::nullopt;
    const Requirement range = range_for(name, day);
    auto version = history_.newest_of_any_kind(range, day);
    if (!is_free(std::string(solve::kPython)) && version &&
        (manifest_.guards(name) || !is_pure(name)))
      version = release_by(name, day);
    return version ? std::optional(hold_back(name, "<=" + version->str(), fault_.package))
                   : std::nullopt;
  }

  bool is_pure(const std::string& name) const {
    return lock_.provider_of(name)->file.ends_with("-any.whl");
  }

  void step_back_to_code() {
    if (!fault_.is_use) return;
    const Strings days = likely_days(victim());
    // A release from before the code has not lost a name that the code knew.
    if (fault_.is_minor && !days.empty() && day_of(victim()) <= days.front()) return;
    for (const std::string& day : days) {
      for (const std::string& name : involved_ | std::views::take(2)) {
        if (const auto repair = step_back_to(name, day)) offer({*repair});
      }
    }
    // The target may not run a torch that old.
    const bool is_for_gpu =
        !lock_.target.gpus.empty() && contains(manifest_.names.family, victim());
    for (int years = 1; is_for_gpu && !days.empty() && years < 5; ++years) {
      if (const auto repair =
              step_back_to(victim(), day_text(day_number(days.back()) + 365 * years)))
        offer({*repair});
    }
  }

  // All that was asked for or added: first beside the torch of today, and then with it.
  void step_back_all_to_code() {
    if (!fault_.is_use || fault_.is_minor || known_ ||
        (involved_.empty() && !fault_.missing_module.empty()))
      return;
    Strings names = involved_;
    for (const Requirement& each : lock_.request.requirements()) names.push_back(each.name);
    for (const Repair& each : lock_.repairs) names.push_back(each.requirement.name);
    if (!lock_.request.profile().empty())
      std::ranges::copy(manifest_.names.family, std::back_inserter(names));
    const Strings days = history_.days_of_code();
    const std::string day = days.empty()
                                ? day_text(static_cast<int>(std::time(nullptr) / 86400) - 2 * 365)
                                : days.front();
    Repairs ordinary, all;
    for (const std::string& name : std::set(names.begin(), names.end())) {
      auto repair = step_back_to(name, day);
      if (!repair) continue;
      repair->reason = fmt::format("with packages newer than {}, {}", day, fault_.text);
      all.push_back(*repair);
      if (!contains(manifest_.names.family, name)) ordinary.push_back(*repair);
    }
    offer(std::move(ordinary));
    offer(std::move(all));
  }

  std::optional<Repair> step_back(const std::string& name, const std::string& older) const {
    const std::string day = day_of(older);
    if (contains(fixed_, name) || day.empty() || day_of(name) <= day) return std::nullopt;
    const auto version = release_by(name, day);
    if (!version) return std::nullopt;
    const bool is_python = name == solve::kPython;
    return hold_back(name,
                     is_python ? fmt::format("<{}.{}", version->part(0), version->part(1) + 1)
                               : "<=" + version->str(),
                     older);
  }

  void step_back_involved() {
    for (const std::string& name : involved_) {
      for (const std::string& older : involved_) {
        if (older == name || older == solve::kPython) continue;
        const auto repair = step_back(name, older);
        if (!repair) continue;
        // The last release of that day's major series is newer, and most often does as well.
        const Version then = repair->bound();
        if (then.part(0) > 0 && then.part(0) < lock_.version_of(name)->part(0)) {
          offer({hold_back(name, fmt::format("<{}", then.part(0) + 1), older)});
        }
        offer({*repair});
        if (name == solve::kPython) step_back_further(then, older);
      }
    }
  }

  // What broke it may have come with an earlier series than the locked one.
  void step_back_further(const Version& series, const std::string& older) {
    for (uint64_t minor = series.part(1);; --minor) {
      const std::string earlier = fmt::format("{}.{}", series.part(0), minor);
      if (day_in_use(earlier) <= day_of(older)) return;
      offer({hold_back(std::string(solve::kPython), "<" + earlier, older)});
    }
  }

  // Python's own changes need not show in a traceback.
  void step_back_python() {
    const auto repair = step_back(std::string(solve::kPython), victim());
    if (repair) offer({*repair});
    // conda-forge may have built a release for a later Python than its makers ever did.
    const std::string python(solve::kPython);
    const Record* record = lock_.provider_of(victim());
    if (record != nullptr && record->source() == Source::conda_forge && victim() != python &&
        day_of(victim()).empty() && is_free(python))
      offer({hold_back(python, "<" + lock_.version_of(python)->leading(2), victim())});
  }

  // A few are tried one by one, so that only the culprit is held back.
  void offer_group(Repairs group) {
    constexpr size_t kFew = 3;
    for (const Repair& each : group.size() <= kFew ? group : Repairs()) offer({each});
    for (Repair& each : group) {
      if (group.size() > 1)
        each.reason =
            fmt::format("with the newest of {} dependencies, {}", group.size(), fault_.text);
    }
    offer(std::move(group));
  }

  // A call that no longer fits leaves no trace of the package that was called.
  void step_back_dependencies() {
    for (const std::string& owner : involved_) step_back_dependencies_of(owner);
  }

  void step_back_dependencies_of(const std::string& owner) {
    if (owner == solve::kPython || day_of(owner).empty() || ++owners_tried_ > 2) return;
    for (const bool directly : {true, false}) {
      Repairs breaking, all;
      for (const std::string& name : dependencies_of(owner, directly)) {
        const auto repair = manifest_.guards(name) ? std::nullopt : step_back(name, owner);
        if (!repair) continue;
        all.push_back(*repair);
        if (series_of(repair->bound()) != series_of(*lock_.version_of(name)))
          breaking.push_back(*repair);
      }
      offer_group(std::move(breaking));
      offer_group(std::move(all));
    }
  }

  // A directory of wheels has no dates, and a package's newest release may simply be broken. One
  // release back comes first; where that was tried already, a whole series.
  void step_back_without_days() {
    if (fault_.is_use && fault_.is_minor && !day_of(victim()).empty()) return;
    Strings names = involved_;
    if (!involved_.empty() && day_of(victim()).empty()) {
      const Strings needed = dependencies_of(victim(), true);
      names.insert(names.end(), needed.begin(), needed.end());
    }
    for (const std::string& name : names) {
      if (contains(fixed_, name) || name == solve::kPython || manifest_.guards(name)) continue;
      const auto is_other = [&](const std::string& each) {
        return each != name && each != solve::kPython;
      };
      const auto other = std::ranges::find_if(involved_, is_other);
      const std::string& broken = other != involved_.end() ? *other : name;
      Requirement range{.name = name,
                        .versions = Specifier::parse("<" + lock_.version_of(name)->str())};
      for (int step = 0; step < 3; ++step) {
        const auto version = history_.newest(range, "");
        if (!version) break;
        offer({hold_back(name, "<=" + version->str(), broken)});
        range.versions =
            Specifier::parse("<" + (step == 0 ? version->leading(2) : series_of(*version)));
      }
    }
  }

  const Fault& fault_;
  const Lock& lock_;
  const Strings& fixed_;
  const Manifest& manifest_;
  ReleaseHistory& history_;
  Strings involved_;
  StringMap days_;
  std::optional<Requirement> known_;
  int owners_tried_ = 0;
  std::vector<Repairs> proposals_;
};

}  // namespace

std::vector<Repairs> propose_repairs(const Fault& fault, const Lock& lock, const Strings& fixed,
                                     const Manifest& manifest, ReleaseHistory& history,
                                     size_t wanted) {
  auto proposals = Proposer(fault, lock, fixed, manifest, history).propose(wanted);
  for (Repair& each : proposals | std::views::join) {
    each.is_lasting = fault.is_command;
    // A lock is shared, and the user's own code may put a secret into its error's message.
    const size_t error = fault.is_command ? each.reason.find(" fails: ") : std::string::npos;
    if (error != std::string::npos)
      each.reason = each.reason.substr(0, each.reason.find(':', error + 8));
  }
  return proposals;
}

bool Fault::has_known_cure() const {
  return !undeclared.empty() || !known_range_for(missing_name).empty();
}

}  // namespace envctl::resolve
