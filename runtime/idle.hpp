#pragma once

#include <string>

namespace envctl::runtime {

/// Whether `envctl create` certainly has nothing to do in this project's own prefix. It asks what
/// `ops::sync` asks first, and says no whenever the answer would take more than comparing bytes.
bool is_up_to_date(const std::string& project, const std::string& environment);

}  // namespace envctl::runtime
