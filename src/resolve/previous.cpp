#include "resolve/previous.hpp"

#include "solve/platform.hpp"
#include "spec/marker.hpp"

namespace envctl::resolve {
namespace {

using Kind = Request::Kind;

// The manifest's record, which is whole, and is as it was before a local source took its place.
const Record* as_in_manifest(const Record& locked, const Manifest& manifest) {
  if (!locked.recipe) return manifest.find(locked);
  for (const Record* each : manifest.offering(locked.key())) {
    if (each->recipe && each->label() == locked.label()) return each;
  }
  return nullptr;
}

bool is_named_as_before(const Record& locked, const Project& project) {
  const auto names_place = [&](const Requirement& wanted) {
    return wanted.name == locked.name && !wanted.url.empty();
  };
  return std::ranges::any_of(project.packages, names_place) &&
         locked.is_editable() == contains(project.editable, locked.name);
}

bool is_other_version(const Record& record, const Preferences& preferred,
                      const Interpreter& python) {
  return std::ranges::any_of(preferred, [&](const Preference& each) {
    const Version* version = record.version_as(each.name);
    return version != nullptr && version->without_local() != each.version.without_local() &&
           contains(record.distributions(), each.name, &Capability::name) &&
           marker_holds(each.marker, python);
  });
}

void add_steering(const Input& input, Kept& kept) {
  for (const Preference& each : input.steering.preferred) {
    const auto is_it = [&](const Strings& /*names*/, const Version& version) {
      return version == each.version;
    };
    if (each.name == solve::kPython) {
      if (!kept.python) kept.python = each.version;
      continue;
    }
    // The previous lock's come later, and so win.
    kept.versions.insert(kept.versions.begin(), each);
    for (const Record* record : input.manifest.offering(each.name, is_it)) {
      const Version* version = record->version_as(each.name);
      if (version != nullptr && *version == each.version)
        kept.identities.insert(solve::identity_of(*record));
    }
  }
}

class Keeper {
 public:
  Keeper(const Input& input, Providers& providers)
      : input_(input),
        providers_(providers),
        change_(RequestChange::between(input.previous->request, input.project.request())),
        respelled_(change_.added.requirements()),
        // Under another profile the old choices mean little, and would hold torch back.
        keeps_stack_(!change_.added.has(Kind::profile)) {}

  Kept keep() && {
    kept_.python = input_.previous->version_of(solve::kPython);
    for (Record locked : input_.previous->packages) {
      locked.build_only = false;
      locked.prebuilt.reset();
      if (input_.refresh.covers(locked)) {
        note_stale(locked);
      } else if (gives_way(locked)) {
        continue;
      } else if (locked.outside) {
        keep_found(std::move(locked));
      } else if (keeps_stack_) {
        keep_curated(std::move(locked));
      }
    }
    return std::move(kept_);
  }

 private:
  bool gives_way(const Record& locked) const {
    const auto is_it = [&](const std::string& name) { return locked.version_as(name) != nullptr; };
    return kept_.python && !is_direct_reference(locked) &&
           std::ranges::none_of(input_.manifest.names.held, is_it) &&
           is_other_version(locked, input_.steering.preferred, input_.previous->interpreter());
  }

  void note_stale(const Record& locked) {
    const auto names_it = [&](const std::string& name) {
      return locked.version_as(name) != nullptr;
    };
    const bool is_named = std::ranges::any_of(input_.refresh.names, names_it);
    if (locked.source() == Source::pypi &&
        (locked.outside || (is_named && !input_.manifest.guards(locked)))) {
      kept_.stale.push_back(locked.name);
    }
  }

  void prefer(const Record& record) {
    kept_.identities.insert(solve::identity_of(record));
    for (auto& [name, version] : record.distributions()) kept_.versions.push_back({name, version});
  }

  bool is_cut_for_this_request() const {
    return !change_.touches(Kind::override) && !change_.touches(Kind::index) &&
           !change_.touches(Kind::exclude_newer);
  }

  void keep_found(Record locked) {
    if (!keeps_stack_ && (input_.manifest.guards(locked) || locked.source() == Source::conda_forge))
      return;
    prefer(locked);
    const auto has_new_extras = [&](const Requirement& wanted) {
      return locked.version_as(wanted.name) != nullptr &&
             (!wanted.extras.empty() || !wanted.url.empty());
    };
    if (std::ranges::any_of(respelled_, has_new_extras) || !is_cut_for_this_request()) return;
    if (is_direct_reference(locked) &&
        (!is_named_as_before(locked, input_.project) || !providers_.is_unchanged(locked))) {
      return;
    }
    (locked.source() == Source::conda_forge ? kept_.records : kept_.for_python)
        .push_back(std::move(locked));
  }

  void keep_curated(Record locked) {
    const Record* whole = as_in_manifest(locked, input_.manifest);
    prefer(whole != nullptr ? *whole : locked);
    if (whole != nullptr) {
      // It stood in for another package, which the manifest does not say.
      if (locked.provides.size() > whole->provides.size() || locked.replaces != whole->replaces) {
        Record& again = kept_.for_python.emplace_back(*whole);
        again.provides = locked.provides;
        again.replaces = locked.replaces;
      }
      return;
    }
    // A later manifest may drop a record. A project that has it locked keeps it until `update`,
    // unless it has itself let go of a manifest.
    const bool was_offered = locked.source() != Source::base && locked.source() != Source::group &&
                             (locked.source() != Source::path || !locked.recipe);
    if (was_offered && !change_.removed.has(Kind::manifest))
      kept_.records.push_back(std::move(locked));
  }

  const Input& input_;
  Providers& providers_;
  RequestChange change_;
  std::vector<Requirement> respelled_;
  bool keeps_stack_;
  Kept kept_;
};

// The manifest has few releases of an ordinary package. An index may have one that is in the user's
// range and new enough for a later torch; and only its answer can stand in for conda's build.
bool holds_back_torch(const Record& chosen, bool is_pin, const Lock& lock,
                      const Manifest& manifest) {
  const Record* torch = lock.provider_of(solve::kTorch);
  if (torch == nullptr || manifest.guards(chosen)) return false;
  const auto needs_another = [&](const Dependency& each) {
    const std::string name = normalize_name(replace_all(each.requirement.name, kCondaPrefix, ""));
    return name == normalize_name(chosen.name) && (!is_pin || each.requirement.is_conda()) &&
           !chosen.satisfies(each.requirement);
  };
  return std::ranges::any_of(manifest.offering(torch->key()), [&](const Record* each) {
    return each->source() == torch->source() && each->version > torch->version &&
           std::ranges::any_of(each->depends, needs_another);
  });
}

}  // namespace

bool Refresh::covers(const Record& locked) const {
  return everything || std::ranges::any_of(names, [&](const std::string& name) {
           return locked.version_as(name) != nullptr;
         });
}

Kept keep_from_previous(const Input& input, Providers& providers) {
  Kept kept = input.previous != nullptr ? Keeper(input, providers).keep() : Kept();
  add_steering(input, kept);
  return kept;
}

bool departs_from(const Lock& lock, const Preferences& preferred) {
  if (preferred.empty()) return false;
  const Interpreter python = lock.interpreter();
  return std::ranges::any_of(lock.packages, [&](const Record& record) {
    return record.source() != Source::base && is_other_version(record, preferred, python);
  });
}

Preferences versions_in(const Lock& lock) {
  Preferences versions;
  if (const auto python = lock.version_of(solve::kPython))
    versions.push_back({std::string(solve::kPython), *python});
  for (const Record& record : lock.packages) {
    if (is_direct_reference(record)) continue;
    for (const auto& [name, version] : record.distributions())
      versions.push_back({name, version.without_local()});
  }
  return versions;
}

bool wants_index(const Input& input, const Kept& kept, const Lock& lock) {
  if (!kept.stale.empty() || departs_from(lock, input.steering.preferred)) return true;
  // Only an index knows dates.
  const bool is_new_day = input.previous != nullptr &&
                          RequestChange::between(input.previous->request, input.project.request())
                              .touches(Kind::exclude_newer);
  const auto is_undated = [&](const Record& each) {
    return each.source() == Source::conda_forge && !each.distributions().empty() &&
           (is_new_day || !kept.identities.contains(solve::identity_of(each)));
  };
  if (!input.project.exclude_newer.empty() && std::ranges::any_of(lock.packages, is_undated))
    return true;
  return std::ranges::any_of(input.project.packages, [&](const Requirement& wanted) {
    const Record* chosen = lock.provider_of(wanted.name);
    if (chosen == nullptr || chosen->outside || wanted.versions.empty() ||
        kept.identities.contains(solve::identity_of(*chosen)))
      return false;
    // Where a range leaves out a recipe's newest release, its older one may be years behind.
    const auto is_left_out = [&](const Record* each) {
      return each->version > chosen->version && !each->satisfies(wanted);
    };
    const bool is_pin = wanted.versions.str().starts_with("==");
    if (!chosen->covers) return holds_back_torch(*chosen, is_pin, lock, input.manifest);
    return !is_pin && std::ranges::any_of(input.manifest.offering(wanted.name), is_left_out);
  });
}

}  // namespace envctl::resolve
