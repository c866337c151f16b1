#include "sync/concessions.hpp"

namespace envctl::sync {
namespace {

using Item = Additions::Item;

const std::string& name_of(const Item& item) {
  return item.requirement.name;
}

// An index of one flavour may lack a package that is tied to it.
bool leave_out_index(Attempt& next, const Conflict& conflict) {
  Indexes& indexes = next.additions.indexes;
  const auto index = std::ranges::find_if(indexes, is_pytorchs);
  if (conflict.reason != Conflict::Reason::not_on_its_index || index == indexes.end()) return false;
  next.concession =
      fmt::format("an index lacks {}, so `{}` is left out", conflict.refusal.subject(), index->url);
  indexes.erase(index);
  return true;
}

// An environment.yml may name builds and packages of other channels.
bool loosen_conda_pins(Attempt& next, const Conflict& conflict) {
  constexpr int kTriesForEachPin = 3;
  const auto is_listed = [](const Item& each) {
    return each.requirement.is_conda() && !each.listed.place.empty();
  };
  std::vector<Item>& items = next.additions.items;
  const auto culprit = std::ranges::find(items, conflict.refusal.subject(), name_of);
  if (conflict.is_final() || culprit == items.end() || !is_listed(*culprit)) return false;
  if (culprit->requirement.versions.empty()) {
    next.concession =
        fmt::format("{}: `{}` is left out, because conda-forge has no build of it that fits",
                    culprit->listed.place, name_of(*culprit));
    items.erase(culprit);
    return true;
  }
  Strings loosened;
  const bool are_all_due = ++next.loosened_pins > kTriesForEachPin;
  for (Item& item : items) {
    const bool is_due = &item == &*culprit || (are_all_due && is_listed(item));
    if (!is_due || item.requirement.versions.empty()) continue;
    loosened.push_back(item.requirement.str());
    item.requirement.versions = {};
  }
  next.concession =
      fmt::format("conda-forge cannot give `{}` beside the rest, so any version is taken",
                  fmt::join(loosened, "`, `"));
  return true;
}

bool leave_out_optional(Attempt& next, const Strings& suspects, std::string_view cause) {
  std::vector<Item>& items = next.additions.items;
  const auto culprit = std::find_if(items.rbegin(), items.rend(), [&](const Item& each) {
    return each.listed.is_optional && contains(suspects, name_of(each));
  });
  if (culprit == items.rend()) return false;
  if (culprit->listed.fallback.empty()) {
    next.concession = fmt::format("`{}` is left out: {}", name_of(*culprit), cause);
    items.erase(culprit.base() - 1);
  } else {
    culprit->requirement = Requirement::parse(std::exchange(culprit->listed.fallback, {}));
  }
  return true;
}

// Its newest release may work.
bool forget_version(Attempt& next, const std::string& name) {
  const auto is_optional = [](const Item& each) { return each.listed.is_optional; };
  return std::ranges::any_of(next.additions.items, is_optional) &&
         std::erase_if(next.additions.preferences,
                       [&](const Preference& each) { return each.name == name; }) > 0;
}

}  // namespace

bool concede(Attempt& next, const Round& failed) {
  if (!failed.plan) {
    const Conflict& conflict = failed.plan.conflict();
    return leave_out_index(next, conflict) || loosen_conda_pins(next, conflict) ||
           leave_out_optional(next, conflict.involved, conflict.refusal.what());
  }
  const auto& faults = failed.verdict.faults;
  const auto fault = std::ranges::find(faults, false, &resolve::Fault::is_minor);
  return fault != faults.end() && (forget_version(next, fault->package) ||
                                   leave_out_optional(next, {fault->package}, fault->text));
}

}  // namespace envctl::sync
