#include "base/variables.hpp"

#include <unistd.h>

#include <cstdlib>

#include "base/text.hpp"

namespace envctl {

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

Variables current_variables() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto [name, value] = split_once(*entry, "=");
    variables.emplace(name, value);
  }
  return variables;
}

}  // namespace envctl
