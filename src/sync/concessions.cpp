#include "sync/concessions.hpp"

#include "manifest/import_facts.hpp"
#include "solve/platform.hpp"

namespace envctl::sync {
namespace {

using Item = Additions::Item;

const std::string& name_of(const Item& item) {
  return item.requirement.name;
}

// An index of one flavour may lack a package that is tied to it.
bool leave_out_index(Attempt& next, const Conflict& conflict) {
  Indexes& indexes = next.additions.indexes;
  const auto index = std::ranges::find_if(
      indexes, [](const Index& each) { return is_known_as("pytorch", each.url); });
  if (conflict.reason != Conflict::Reason::not_on_its_index || index == indexes.end() ||
      !import_facts().is_well_known(conflict.refusal.subject()))
    return false;
  next.concession =
      fmt::format("an index lacks {}, so `{}` is left out", conflict.refusal.subject(), index->url);
  indexes.erase(index);
  return true;
}

bool forget_hashes(Attempt& next, const Conflict& conflict) {
  if (conflict.reason != Conflict::Reason::other_file) return false;
  next.concession = fmt::format("the listed hashes of {} are given up; the lock has its own",
                                fmt::join(conflict.involved, ", "));
  return std::erase_if(next.additions.hashes, [&](const auto& each) {
           return contains(conflict.involved, each.first);
         }) > 0;
}

// CUDA needs no leave, nor does a program or a library from conda-forge; but only a lock shows what
// is one.
bool loosen_pin(Attempt& next, const Conflict& conflict, bool may_loosen) {
  for (std::vector<Item>* items : {&next.additions.items, &next.additions.constraints}) {
    // A list names what matters most first.
    const auto culprit = std::find_if(items->rbegin(), items->rend(), [&](const Item& each) {
      const Requirement& wanted = each.requirement;
      const bool can_give_way =
          wanted.versions.empty() ? wanted.is_conda() && may_loosen
                                  : wanted.is_conda() || wanted.name == solve::kCuda || may_loosen;
      return !each.listed.place.empty() && can_give_way &&
             (contains(conflict.involved, wanted.name) ||
              (contains(conflict.involved, solve::kTorch) &&
               contains(next.additions.family, wanted.name)));
    });
    if (conflict.is_final() || culprit == items->rend()) continue;
    const Requirement& wanted = culprit->requirement;
    if (!may_loosen && wanted.is_conda()) next.presumed_programs.push_back(wanted);
    next.concession = fmt::format(
        "{}: `{}` cannot be had beside the rest, so {}", culprit->listed.place, wanted.str(),
        wanted.versions.empty() ? "it is left out" : "any version is taken");
    next.additions.loosen(*items, culprit.base() - 1);
    return true;
  }
  return false;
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

// Lists are often older than the code beside them.
bool loosen_failing_pin(Attempt& next, const resolve::Fault& fault) {
  std::vector<Item>& items = next.additions.items;
  const auto culprit = std::ranges::find(items, fault.package, name_of);
  if (culprit == items.end() || culprit->listed.place.empty() ||
      culprit->requirement.versions.empty())
    return false;
  next.concession = fmt::format("{}: `{}` does not work, so any version is taken",
                                culprit->listed.place, culprit->requirement.str());
  next.additions.loosen(items, culprit);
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

bool concede(Attempt& next, const Round& failed, bool may_loosen) {
  if (!failed.plan) {
    const Conflict& conflict = failed.plan.conflict();
    return leave_out_index(next, conflict) || (may_loosen && forget_hashes(next, conflict)) ||
           loosen_pin(next, conflict, may_loosen) ||
           leave_out_optional(next, conflict.involved, conflict.refusal.what());
  }
  const auto& faults = failed.verdict.faults;
  const auto fault = std::ranges::find(faults, false, &resolve::Fault::is_minor);
  return fault != faults.end() && (forget_version(next, fault->package) ||
                                   (may_loosen && loosen_failing_pin(next, *fault)) ||
                                   leave_out_optional(next, {fault->package}, fault->text));
}

}  // namespace envctl::sync
