#include "check/simulation.hpp"

#include <algorithm>

#include "check/import_order.hpp"
#include "check/importer.hpp"
#include "check/python_imports.hpp"

namespace envctl::check {
namespace {

/// The libraries that an attempt lacks, other than the node's own.
Strings lacked_libraries(const Attempt& attempt) {
  Strings names;
  for (const Fault& fault : attempt.faults()) {
    if (fault.type == Fault::Type::missing_library &&
        library_facts().host_family_of(fault.name) == nullptr) {
      names.push_back(fault.name);
    }
  }
  return names;
}

bool is_stack_library(std::string_view name) {
  return glob_match_any(library_facts().stack, name);
}

bool is_for_other_accelerator(const Attempt& attempt) {
  return is_foreign_variant(*attempt.root.binary) ||
         std::ranges::any_of(lacked_libraries(attempt), [](const std::string& name) {
           return glob_match_any(library_facts().variants.foreign_libraries, name);
         });
}

/// Whether it would load on a compute node, which has the driver and the fabric.
bool links(const Attempt& attempt) {
  return std::ranges::all_of(attempt.faults(), [](const Fault& fault) {
    return fault.type == Fault::Type::missing_library &&
           library_facts().host_family_of(fault.name) != nullptr;
  });
}

class Simulator {
 public:
  Simulator(const Subject& subject, const Inventory& inventory, Loader& loader, Sources& sources)
      : subject_(subject),
        inventory_(inventory),
        loader_(loader),
        sources_(sources),
        recorder_(subject, loader, result_),
        importer_(inventory, loader, sources, recorder_) {}

  Simulation run(const Strings& built) {
    Process& process = result_.process;
    const Load start = loader_.start(process, subject_.program, subject_.preloads, subject_.loader);
    recorder_.record(process, start, Need::required);
    if (start.root == nullptr) return std::move(result_);
    const Process bare = process;
    const ImportSteps first = import_first_package();

    std::vector<Root> roots = all_roots(subject_, inventory_);
    std::erase_if(
        roots, [&](const Root& root) { return contains(first, root.binary, &ImportStep::binary); });
    Variants variants = extract_variants(roots, subject_, inventory_);
    result_.missing_variants = std::move(variants.missing);
    for (const Need need : {Need::required, Need::extension}) try_roots(roots, need);
    for (const Family& family : variants.families) try_family(family);
    for (const Need need : {Need::optional, Need::unused}) try_roots(roots, need);
    for (const std::string& path : built) {
      Process copy = process;
      recorder_.record(copy, loader_.open(copy, path), Need::optional);
    }

    try_orders(process);
    if (!first.empty()) {
      healthy_.insert(healthy_.begin(), first);
      try_orders(bare);
    }
    return std::move(result_);
  }

 private:
  ImportSteps import_first_package() {
    ImportSteps steps = first_import(subject_, inventory_);
    const size_t earlier_failures = result_.failures.size();
    for (const auto& [binary, visibility] : steps) {
      const Need need = binary->site->role == Site::Role::base ? Need::optional : Need::required;
      const Attempt attempt = importer_.open(result_.process, {binary, need}, visibility);
      record(attempt, need);
      result_.process = attempt.process;
    }
    const bool has_module = contains(steps, Visibility::local, &ImportStep::visibility);
    if (!has_module || result_.failures.size() > earlier_failures) importer_.assume_first_package();
    return steps;
  }

  /// Those that fail go last: another module may load what they lack.
  void try_roots(const std::vector<Root>& roots, Need need) {
    const auto is_done = [&](const Root& root) {
      return need != Need::required && recorder_.use_of(root.binary->file) != nullptr;
    };
    std::vector<Root> failed;
    for (const Root& root : roots) {
      if (root.need != need || is_done(root)) continue;
      Attempt attempt{root, result_.process};
      attempt.load = loader_.open(attempt.process, root.binary->path);
      if (attempt.load.faults.empty()) {
        record(attempt, need_of(attempt));
      } else {
        failed.push_back(root);
      }
    }
    for (const Root& root : failed) {
      if (is_done(root)) continue;
      const Attempt attempt = importer_.open(result_.process, root);
      record(attempt, need_of(attempt));
    }
  }

  void try_family(const Family& family) {
    std::vector<Attempt> failed;
    bool served = false;
    for (Root root : family.candidates) {
      Attempt attempt = importer_.open(result_.process, root);
      if (family.selected && root.need == Need::unused) attempt.root.need = Need::expected;
      if (links(attempt) || is_always_imported(*root.binary)) {
        record(attempt, attempt.root.need);
        served = true;
      } else if (!is_for_other_accelerator(attempt)) {
        failed.push_back(std::move(attempt));
      }
    }
    if (served || failed.empty()) return;
    // The build that comes nearest to linking speaks for all; of equals, the newest.
    const Attempt& best = *std::ranges::min_element(
        failed.rbegin(), failed.rend(), {},
        [](const Attempt& attempt) { return lacked_libraries(attempt).size(); });
    const size_t first_failure = result_.failures.size();
    record(best, need_of(best));
    for (size_t index = first_failure; index < result_.failures.size(); ++index) {
      for (const Attempt& attempt : failed) result_.failures[index].family.push_back(attempt.root);
    }
  }

  bool is_always_imported(const Binary& binary) {
    return binary.package != nullptr &&
           sources_.always_imports(*binary.package, module_name_of(binary.name));
  }

  /// Whether this node happens to have CUDA libraries that the installation lacks.
  bool uses_cuda_of_host(const Attempt& attempt) const {
    return std::ranges::any_of(attempt.load.added, [&](const Loaded* object) {
      return inventory_.binary(object->file) == nullptr && is_stack_library(object->name) &&
             inventory_.copies_of(object->name).empty();
    });
  }

  /// The root's own need, corrected by what its faults show about it.
  Need need_of(const Attempt& attempt) {
    const Binary& binary = *attempt.root.binary;
    const Strings lacked = lacked_libraries(attempt);
    if (lacked.empty()) {
      const bool is_gpu_support = attempt.root.need == Need::unused && uses_cuda_of_host(attempt);
      return is_gpu_support && subject_.may_use_gpu() ? Need::expected : attempt.root.need;
    }
    const bool is_top_module = attempt.root.need == Need::required && !contains(binary.name, "/");
    if (is_for_other_accelerator(attempt) && !is_top_module && !is_always_imported(binary))
      return Need::unused;
    if (attempt.root.need != Need::unused) return attempt.root.need;
    // A library that lacks nothing but CUDA is its package's GPU support.
    if (std::ranges::all_of(lacked, is_stack_library))
      return subject_.may_use_gpu() ? Need::expected : Need::unused;
    return sources_.loads(binary, binary, Visibility::local) ? Need::optional : Need::unused;
  }

  void record(const Attempt& attempt, Need need) {
    for (const Load& load : attempt.preloads) recorder_.record(attempt.process, load, need);
    recorder_.record(attempt.process, attempt.load, need);
    if (need == Need::required && attempt.load.faults.empty())
      healthy_.push_back({{attempt.root.binary, Visibility::local}});
  }

  void try_orders(const Process& process) {
    for (Failure& failure : find_order_failures(loader_, process, healthy_))
      result_.failures.push_back(std::move(failure));
  }

  const Subject& subject_;
  const Inventory& inventory_;
  Loader& loader_;
  Sources& sources_;
  Simulation result_;
  Recorder recorder_;
  Importer importer_;
  /// The modules that link after the first package's import.
  std::vector<ImportSteps> healthy_;
};

}  // namespace

Simulation simulate(const Subject& subject, const Inventory& inventory, Loader& loader,
                    Sources& sources, const Strings& built) {
  return Simulator(subject, inventory, loader, sources).run(built);
}

}  // namespace envctl::check
