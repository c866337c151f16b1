#include "catalog/curate.hpp"
#include "clients/conda_solve.hpp"
#include "store/acquire.hpp"

namespace envctl::catalog {

void curate_from_conda(Curator& curator, const std::vector<Requirement>& wanted) {
  const TempFolder scratch = curator.store().scratch();
  std::vector<Record> records =
      clients::solve_on_conda(wanted, {.arch = curator.curation().arch}, scratch.path()).value();
  std::erase_if(records, [&](const Record& each) {
    const bool is_wanted =
        curator.curation().with_dependencies || contains(wanted, each.key(), &Requirement::name);
    return !is_wanted || curator.manifest().find(each) != nullptr;
  });
  const auto entries = store::acquire(curator.store(), records, {}, curator.reporter());
  for (size_t i = 0; i < records.size(); ++i)
    curator.measure_and_save(std::move(records[i]), entries[i]);
}

}  // namespace envctl::catalog
