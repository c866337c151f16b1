#pragma once

#include <string_view>

#include "model/lock.hpp"
#include "ops/transaction.hpp"

namespace envctl::ops {

/// The bytes that the project's two files are to have.
struct ProjectFiles {
  std::string_view project;
  std::string_view lock;
};

/// Makes a generation from a lock, proves that it links, and makes it live. A failure leaves the
/// project and the environment as they were.
env::Generation install(const Workspace& workspace, const Transaction& transaction,
                        const Lock& lock, const ProjectFiles& files);

}  // namespace envctl::ops
