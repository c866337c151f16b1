#include "ops/other_environments.hpp"

#include "launch/names.hpp"
#include "ops/locking.hpp"

namespace envctl::ops {
namespace {

using Freedom = resolve::Member::Freedom;

std::string shown_name(const Workspace& workspace) {
  return workspace.environment().empty() ? std::string(launch::kTopLevelName)
                                         : workspace.environment();
}

Strings others_of(const Workspace& chosen, const std::string& project_text) {
  Strings names = chosen.parse(project_text).environments;
  names.insert(names.begin(), "");
  std::erase(names, chosen.environment());
  return names;
}

bool asks_the_same(const Workspace& workspace, const std::string& one, const std::string& other) {
  try {
    return workspace.parse(one).is_same_environment(workspace.parse(other));
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

bool OtherEnvironments::Other::is_changed() const {
  return member.lock &&
         (!member.previous || format_lock(*member.lock) != format_lock(*member.previous));
}

void OtherEnvironments::read(const std::string& project_text, const Options& options) {
  options_ = options;
  for (const std::string& name : others_of(chosen_, project_text)) {
    Other& other = others_.emplace_back(chosen_.sibling(name, quiet_));
    other.project = other.workspace.parse(project_text);
    other.workspace.use_indexes(other.project.indexes);
    resolve::Member& member = other.member;
    member.solve = [this, &other](const resolve::Steering& steering) {
      const Step step(chosen_.reporter(), fmt::format("Locking `{}`", shown_name(other.workspace)),
                      0);
      return make_lock_with_standing_repairs(other.workspace, other.project, other.member.previous,
                                             options_.refresh, steering);
    };
    if (auto stored = read_project_lock(other.workspace))
      member.previous = std::move(stored->first);
    if (!member.previous || member.previous->request != other.project.request() ||
        options.refresh.any())
      continue;
    // Its base or its sources may differ on this machine, which need not be the one that it is for.
    if (staleness(other.workspace, other.project, *member.previous).empty()) {
      member.freedom = options.may_move ? Freedom::follows : Freedom::fixed;
    } else if (!options.is_strict) {
      member.freedom = Freedom::fixed;
    }
  }
}

void OtherEnvironments::read_as_fixed(const std::string& project_text) {
  read(project_text, {});
  others_.remove_if([](const Other& each) { return !each.member.previous; });
  for (Other& other : others_) other.member.freedom = Freedom::fixed;
}

Lock OtherEnvironments::solve_with(resolve::Member chosen) {
  const bool is_solved = chosen.freedom == Freedom::solved;
  if (others_.empty()) return is_solved ? chosen.solve({}) : *std::move(chosen.previous);
  // In the file's order, so that the result does not depend on which one is chosen.
  std::vector<resolve::Member> members;
  size_t place = 0;
  for (const Other& other : others_) {
    members.push_back(other.member);
    if (other.workspace.environment() < chosen_.environment()) ++place;
  }
  members.insert(members.begin() + static_cast<ptrdiff_t>(place), std::move(chosen));
  const bool is_news = contains(members, Freedom::solved, &resolve::Member::freedom);
  for (resolve::Member& each : members) {
    if (!is_news) each.freedom = Freedom::fixed;
  }
  resolve::solve_together(members, StackNames::builtin());
  chosen = std::move(members[place]);
  if (chosen.failure) throw Error(*chosen.failure);
  members.erase(members.begin() + static_cast<ptrdiff_t>(place));

  auto result = members.begin();
  for (Other& other : others_) {
    other.member = std::move(*result++);
    std::optional<Error>& failure = other.member.failure;
    if (!failure) continue;
    failure->add_context(
        fmt::format("cannot lock the environment `{}`", shown_name(other.workspace)));
    if (options_.is_strict) throw std::move(*failure).about("");
    chosen_.reporter().warn(
        fmt::format("{}; `envctl lock` gives the details", split_lines(failure->what()).front()));
  }
  if (is_news) note_what_is_apart(*chosen.lock);
  return *std::move(chosen.lock);
}

void OtherEnvironments::note_what_is_apart(const Lock& chosen) const {
  const std::string& name = StackNames::builtin().family.front();
  const auto ours = chosen.version_of(name);
  for (const Other& other : others_) {
    const auto theirs = other.member.lock ? other.member.lock->version_of(name) : std::nullopt;
    if (!ours || !theirs || ours->without_local() == theirs->without_local()) continue;
    chosen_.reporter().note(fmt::format(
        "`{}` has {} {} and `{}` has {}; `envctl update --stack` gives them one release if any "
        "fits both",
        shown_name(chosen_), name, ours->str(), shown_name(other.workspace), theirs->str()));
  }
}

void OtherEnvironments::take_repairs(const Repairs& before, const Lock& after) {
  Repairs found = after.repairs;
  std::erase_if(found,
                [&](const Repair& each) { return contains(before, each.reason, &Repair::reason); });
  for (Other& other : others_) {
    if (found.empty() || !other.is_changed()) continue;
    Repairs own = found;
    std::erase_if(own, [&](const Repair& each) {
      return each.mends.empty() && other.member.lock->provider_of(each.requirement.name) == nullptr;
    });
    resolve::Steering steering{resolve::versions_in(after)};
    for (Preference& each : resolve::versions_in(*other.member.lock)) {
      if (!after.version_of(each.name)) steering.preferred.push_back(std::move(each));
    }
    try {
      other.member.lock = make_lock_with_standing_repairs(
          other.workspace, other.project, other.member.previous, options_.refresh, steering, own);
    } catch (const Error&) {
      continue;  // Its own trial will find what it needs.
    }
  }
}

void OtherEnvironments::write_locks(const Transaction& transaction) {
  for (Other& other : others_) {
    if (!other.is_changed()) continue;
    try {
      complete_lock(other.workspace, *other.member.lock, other.member.previous, options_.refresh);
    } catch (const Error& error) {
      if (options_.is_strict) throw;
      chosen_.reporter().warn(fmt::format("cannot lock the environment `{}`: {}",
                                          shown_name(other.workspace), error.what()));
      continue;
    }
    if (!other.is_changed()) continue;
    transaction.write(other.workspace.lock_file(), format_lock(*other.member.lock));
    chosen_.reporter().note(fmt::format("Wrote {}", other.workspace.lock_file().filename()));
  }
}

void update_project_copies(const Workspace& chosen, const std::string& project_text) {
  Reporter quiet;
  for (const std::string& name : others_of(chosen, project_text)) {
    const Workspace other = chosen.sibling(name, quiet);
    try {
      const auto live = env::Prefix(other.prefix()).current();
      const auto copy = live ? read_file_if_exists(live->project_file()) : std::nullopt;
      if (copy && *copy != project_text && asks_the_same(other, *copy, project_text))
        replace_file(live->project_file(), project_text, 0444);
    } catch (const Error&) {
      continue;  // It may be a colleague's. Its `run` is then a little slower.
    }
  }
}

std::string unapplied_file(const Workspace& workspace, const env::Generation& generation) {
  const auto text = read_file_if_exists(workspace.project_file());
  const auto copy = read_file_if_exists(generation.project_file());
  if (text && copy && *text != *copy) {
    // Tasks are read at each run, and another environment's edit is not this one's business.
    const auto has_other_parts = [&](const std::string& each) {
      const Project project = workspace.parse(each);
      return !project.tasks.empty() || !project.environments.empty();
    };
    if (!asks_the_same(workspace, *copy, *text) ||
        !(has_other_parts(*text) || has_other_parts(*copy)))
      return workspace.project_file().filename().native();
  }
  const auto lock = read_file_if_exists(workspace.lock_file());
  const auto made = read_file_if_exists(generation.lock_file());
  return lock && made && *lock != *made ? workspace.lock_file().filename().native() : "";
}

}  // namespace envctl::ops
