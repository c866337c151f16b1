// Which version in a file's name, such as the 124 of `libops_cuda124.so`, a package will ask for.
#pragma once

#include <optional>
#include <string>

#include "check/inventory.hpp"
#include "manifest/libraries.hpp"

namespace envctl::check {

struct VariantChoice {
  std::string wanted;  ///< Such as "12.4".
  std::string number;  ///< One of those offered; empty if none will do.
};

/// Unset if the installation does not say what is wanted, or the numbers name only major releases.
std::optional<VariantChoice> select_variant(const VariantSelector& selector, const Strings& offered,
                                            const Package& user, const Subject& subject,
                                            const Inventory& inventory);

}  // namespace envctl::check
