// What conda-forge is asked, so that its answer goes with the rest of the lock.
#pragma once

#include "resolve/providers.hpp"
#include "solve/solve.hpp"

namespace envctl::resolve {

/// A Python distribution or a capability under its name on conda-forge.
Requirement as_conda(const Requirement& wanted, const StackNames& names);

/// Those of a solution's open needs that are for conda-forge, under their names there.
std::vector<Requirement> conda_needs_of(const solve::Solution& solution, const solve::Goal& goal,
                                        const Manifest& manifest, const Indexes& indexes);

/// Asks for `wanted` and the goal's own conda packages, beside those of the stack that `lock` has.
CondaQuery make_conda_query(std::vector<Requirement> wanted, const Lock& lock,
                            const solve::Goal& goal, const Manifest& manifest);

/// The held package, such as torch, that a chosen release has native code for, if conda-forge
/// provides that package; else null. PyPI's build of such an extension is made for PyPI's torch.
const Record* conda_host_of(const Record& release, const std::vector<Record>& chosen,
                            const StackNames& names);

}  // namespace envctl::resolve
