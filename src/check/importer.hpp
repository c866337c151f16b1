// Opens a module as its package would: after the libraries that are loaded for it by other means
// than its own needs, such as `ctypes.CDLL` or an earlier module.
#pragma once

#include "check/recorder.hpp"

namespace envctl::check {

/// One try at a root. Nothing of it is recorded yet.
struct Attempt {
  Root root;
  Process process;  ///< Afterwards.
  std::vector<Load> preloads;
  Load load;

  /// The faults of all its loads.
  std::vector<Fault> faults() const;
};

class Importer {
 public:
  Importer(const Inventory& inventory, Loader& loader, Sources& sources, const Recorder& recorder)
      : inventory_(inventory), loader_(loader), sources_(sources), recorder_(recorder) {}

  Attempt open(const Process& process, Root root, Visibility visibility = Visibility::local);
  /// From now on the first package's libraries count as loaded, so that its fault is reported once.
  void assume_first_package() { assumes_first_ = true; }

 private:
  const Binary* find_library(Root root, std::string_view name);
  const Binary* find_provider(Root root, const Fault& fault, const Scope& scope);
  const Binary* next_preload(const Attempt& attempt, const std::vector<const Binary*>& tried);
  bool is_loaded_by_sibling(const Binary& user, const Binary& library) const;

  const Inventory& inventory_;
  Loader& loader_;
  Sources& sources_;
  const Recorder& recorder_;
  bool assumes_first_ = false;
};

}  // namespace envctl::check
