// Writes down what each load did, and follows the `dlopen` calls that the manifest declares.
#pragma once

#include <unordered_map>

#include "check/simulation.hpp"

namespace envctl::check {

class Recorder {
 public:
  Recorder(const Subject& subject, Loader& loader, Simulation& simulation)
      : subject_(subject), loader_(loader), simulation_(simulation) {}

  /// `process` is the one after the load.
  void record(const Process& process, const Load& load, Need need, const DlopenEdge* edge = nullptr,
              const Loaded* caller = nullptr);
  /// The first recorded use of a file, or null.
  const Use* use_of(const Library* file) const;

 private:
  void follow(Process process, const Loaded& caller, const DlopenEdge& edge, Need need);

  const Subject& subject_;
  Loader& loader_;
  Simulation& simulation_;
  std::unordered_map<const Library*, size_t> places_;
};

/// A load's faults, less the symbols that a missing library may have had: that is the one cause.
std::vector<Fault> root_causes(const Load& load);

}  // namespace envctl::check
