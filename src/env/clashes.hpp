#pragma once

#include <map>
#include <string>

#include "env/install_plan.hpp"

namespace envctl::env {

/// Adds one package's files to the tree, and decides between it and another that has a different
/// file at the same path. The order of the packages plays no part.
class Clashes {
 public:
  explicit Clashes(InstallPlan& plan) : plan_(plan) {}

  /// False if the other package's file stays. Throws if both are code, and neither has the claim.
  bool add(const std::string& path, const Node& node);
  /// Warns of the lost files that may matter, once for each pair of packages.
  void report(Reporter& reporter) const;

 private:
  bool wins(const std::string& path, const Node& ours, const Node& theirs);

  InstallPlan& plan_;
  /// By the labels of the winner and the loser.
  std::map<std::pair<std::string, std::string>, Strings> lost_;
};

}  // namespace envctl::env
