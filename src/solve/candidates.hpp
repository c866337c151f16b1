// What may be chosen for a goal, by name: the manifest's records, the goal's own, the target's
// facts and the CUDA releases.
#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "solve/solve.hpp"

namespace envctl::solve {

using Offers = std::map<std::string, std::vector<const Record*>, std::less<>>;

class Candidates {
 public:
  Candidates(const Manifest& manifest, const Goal& goal);

  /// Offers a record that neither the manifest nor the goal holds.
  void add(const Record& record);
  std::vector<const Record*> satisfying(const Requirement& wanted);

  /// The Pythons that the goal itself allows.
  const std::vector<const Record*>& pythons() const { return pythons_; }
  /// A dependency or constraint that rules the record out at a glance, or null. What else such a
  /// record needs is then never read, which keeps a problem small however large the manifest is.
  const Dependency* obstacle_to(const Record& record);

 private:
  bool is_on_offer(const Record& record) const;

  const Manifest& manifest_;
  const Goal& goal_;
  Offers own_;
  std::vector<const Record*> pythons_;
};

}  // namespace envctl::solve
