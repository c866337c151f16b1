#include "resolve/index_query.hpp"

#include "solve/platform.hpp"
#include "spec/marker.hpp"

namespace envctl::resolve {
namespace {

// A container's torch calls itself 2.1.0a0+abc, and is meant as 2.1.0.
Version as_meant(const Record& record, const Version& version) {
  return record.source() == Source::base && version.is_prerelease()
             ? Version::parse(version.leading(3))
             : version;
}

class QuestionBuilder {
 public:
  explicit QuestionBuilder(const QuestionInput& from)
      : from_(from), manifest_(from.input.manifest), goal_(from.goal), query_(question_.query) {}

  Question build() && {
    query_.python = *from_.outline.lock.version_of(solve::kPython);
    query_.arch = manifest_.arch();
    query_.glibc = usable_glibc(goal_, manifest_);
    query_.indexes = with_family(from_.input.project.indexes, manifest_.names);
    query_.exclude_newer = from_.input.project.exclude_newer;
    add_requirements();
    tie_followers();
    exclude_what_others_supply();
    add_known_releases();
    add_constraints();
    add_preferences();
    return std::move(question_);
  }

 private:
  bool is_for_index(const std::string& name) const {
    return manifest_.is_on_indexes(name) && !solve::is_target_fact(name) &&
           !contains(query_.excluded, name);
  }

  // The user's packages go before torch, so that they decide it. A recipe goes before those, so
  // that its tested release is not given up for theirs.
  int urgency_of(const Requirement& wanted) const {
    if (contains(manifest_.names.held, wanted.name)) return 2;
    if (contains(manifest_.names.stack, wanted.name)) return 0;
    const bool is_users = contains(goal_.packages, wanted.name, &Requirement::name);
    return is_users && manifest_.offering(wanted.name).empty() ? 1 : 3;
  }

  void add_requirements() {
    for (const auto* list : {&from_.outline.unresolved, &from_.needs}) {
      for (const Requirement& wanted : *list) {
        if (!contains(query_.requirements, wanted.str(), &Requirement::str))
          query_.requirements.push_back(wanted);
      }
    }
    std::ranges::stable_sort(query_.requirements, {},
                             [&](const Requirement& each) { return urgency_of(each); });
  }

  void tie_followers() {
    for (const Requirement& wanted : query_.requirements) {
      const Index* found = index_of(query_.indexes, wanted.name, wanted.versions.str());
      for (Index& index : query_.indexes) {
        if (&index == found && !contains(index.packages, wanted.name))
          index.packages.push_back(wanted.name);
      }
    }
  }

  void exclude_what_others_supply() {
    for (const Record& record : goal_.extra) {
      if (is_direct_reference(record)) query_.excluded.push_back(record.name);
    }
    for (const Record& record : from_.outline.lock.packages) {
      query_.excluded.insert(query_.excluded.end(), record.replaces.begin(), record.replaces.end());
    }
    for (const Strings* names : {&manifest_.names.stack, &manifest_.names.guarded}) {
      for (const std::string& name : *names) {
        if (!contains(name, "*") && !manifest_.is_on_indexes(name)) query_.excluded.push_back(name);
      }
    }
    // A tie holds only for what is asked for by name, so the rest waits until it is.
    for (const Index& index : query_.indexes) {
      for (const Strings* names : {&index.packages, &index.followers}) {
        for (const std::string& name : *names) {
          if (!contains(query_.requirements, name, &Requirement::name))
            query_.excluded.push_back(name);
        }
      }
    }
    std::erase_if(query_.requirements,
                  [&](const Requirement& each) { return !is_for_index(each.name); });
  }

  bool is_viable(const Record& record, const std::string& name) const {
    const auto viable = from_.viable.find(name);
    return viable == from_.viable.end() || viable->second.contains(solve::identity_of(record));
  }

  bool is_known(const std::string& name, const Version& version) const {
    return std::ranges::any_of(query_.known, [&](const KnownRelease& each) {
      return each.name == name && each.version == version;
    });
  }

  std::vector<Requirement> requirements_of(const Record& record) const {
    std::vector<Requirement> requirements;
    for (const Dependency& each : record.depends) {
      if (is_for_index(each.requirement.name)) requirements.push_back(each.requirement);
      // What a conda package needs by conda's name would else escape the date, and its range would
      // not meet the user's.
      const Record* needed = each.requirement.is_conda()
                                 ? from_.outline.lock.provider_of(each.requirement.name)
                                 : nullptr;
      if (needed == nullptr || manifest_.guards(*needed) || needed->distributions().empty())
        continue;
      const std::string name = needed->distributions().front().name;
      if (contains(goal_.packages, name, &Requirement::name)) {
        requirements.push_back({.name = name, .versions = each.requirement.versions});
      } else if (is_dated(*needed)) {
        requirements.push_back({.name = name});
      }
    }
    return requirements;
  }

  bool is_named_by_conda(const Record& record) const {
    const auto names_it = [&](const Requirement& each) {
      return each.is_conda() && each.name == record.key();
    };
    return std::ranges::any_of(goal_.packages, names_it) ||
           std::ranges::any_of(goal_.needs, names_it, &Dependency::requirement);
  }

  bool is_dated(const Record& record) const {
    return !query_.exclude_newer.empty() && !is_named_by_conda(record);
  }

  void add_known(const Record& record) {
    if (is_direct_reference(record) || !solve::fits_python(record, query_.python)) return;
    if (record.source() == Source::conda_forge && !goal_.use_conda) return;
    for (const auto& [name, stated] : record.distributions()) {
      const Version version = as_meant(record, stated);
      if (!is_for_index(name) || index_of(query_.indexes, name) != nullptr ||
          is_known(name, version))
        continue;
      if (!is_viable(record, name)) {
        ruled_out_.push_back({name, version});
        continue;
      }
      // conda-forge's torch counts as PyPI's release of that number, and so has its date.
      const bool is_from_pypi = record.source() == Source::pypi
                                    ? !manifest_.is_from_site(record)
                                    : record.source() == Source::conda_forge &&
                                          (manifest_.guards(name) || is_dated(record));
      query_.known.push_back({name, version, requirements_of(record), is_from_pypi});
      question_.known.push_back(&record);
    }
  }

  // Where two have one name and version, the first counts.
  void add_known_releases() {
    for (const Record& record : goal_.extra) {
      if (record.source() != Source::conda_forge ||
          from_.outline.lock.provider_of(record.key()) != nullptr)
        add_known(record);
    }
    for (const Record& record : from_.outline.lock.packages) {
      const Record* whole =
          record.source() == Source::conda_forge ? manifest_.find(record) : nullptr;
      if (whole != nullptr) add_known(*whole);
    }
    for (const Record* record : manifest_.records_but_conda()) {
      if (!goal_.is_hidden(*record)) add_known(*record);
    }
    for (const auto& [name, identities] : from_.viable) {
      for (const Record* record : manifest_.offering(name)) add_known(*record);
    }
  }

  void constrain(const std::string& name, const std::string& range) {
    query_.constraints.push_back({.name = name, .versions = Specifier::parse(range)});
  }

  void add_constraints() {
    const auto add = [&](const std::vector<Dependency>& limits) {
      for (const Dependency& each : limits) {
        if (is_for_index(each.requirement.name)) query_.constraints.push_back(each.requirement);
      }
    };
    add(goal_.constraints);
    if (goal_.profile != nullptr) add(goal_.profile->constrains);
    for (const auto& [name, version] : ruled_out_) {
      if (!is_known(name, version)) constrain(name, "!=" + version.str());
    }
    for (size_t i = 0; i < query_.known.size(); ++i) {
      const Record& record = *question_.known[i];
      const bool is_fixed = (record.source() == Source::base && manifest_.guards(record)) ||
                            is_named_by_conda(record);
      if (is_fixed) constrain(query_.known[i].name, "==" + query_.known[i].version.str());
    }
    for (Requirement each : goal_.overrides) {
      if (!is_for_index(each.name) || !marker_holds(each.marker, {query_.python, query_.arch}))
        continue;
      each.marker.clear();
      // uv would apply it to the user's own range as well.
      for (const Requirement& own : goal_.packages) {
        if (own.name == each.name && own.marker.empty())
          each.versions = Specifier::parse(each.versions.str() + "," + own.versions.str());
      }
      query_.overrides.push_back(std::move(each));
    }
  }

  void add_preferences() {
    std::map<std::string, Version> preferred;
    for (size_t i = 0; i < query_.known.size(); ++i) {
      const KnownRelease& release = query_.known[i];
      // One that is not PyPI's comes first among its namesakes, and stays preferred.
      const auto first = std::ranges::find(query_.known, release.name, &KnownRelease::name);
      if (first->is_from_pypi != release.is_from_pypi) continue;
      Version& best = preferred.try_emplace(release.name, release.version).first->second;
      if (question_.known[static_cast<size_t>(first - query_.known.begin())]->source() !=
          Source::base)
        best = std::max(best, release.version);
    }
    for (const std::string& name : from_.kept.stale) preferred.erase(name);
    for (const auto& [name, version, marker] : from_.kept.versions) {
      if (marker_holds(marker, {query_.python, query_.arch})) preferred[name] = version;
    }
    for (auto& [name, version] : preferred) query_.preferred.push_back({name, std::move(version)});
  }

  const QuestionInput& from_;
  const Manifest& manifest_;
  const solve::Goal& goal_;
  Question question_;
  IndexQuery& query_;
  std::vector<Capability> ruled_out_;
};

}  // namespace

const Record& Question::record_of(const Capability& chosen) const {
  const auto found = std::ranges::find_if(query.known, [&](const KnownRelease& each) {
    return each.name == chosen.name && each.version == chosen.version;
  });
  return *known.at(static_cast<size_t>(found - query.known.begin()));
}

Question make_question(const QuestionInput& from) {
  return QuestionBuilder(from).build();
}

Version usable_glibc(const solve::Goal& goal, const Manifest& manifest) {
  Version own;
  for (const Record* record : manifest.offering(solve::kPrivateGlibc))
    own = std::max(own, record->version);
  if (!goal.target.glibc) return own;
  const bool carries_own = goal.portable && goal.use_conda && !goal.has_base();
  return carries_own ? std::max(own, *goal.target.glibc) : *goal.target.glibc;
}

}  // namespace envctl::resolve
