#include "support/testing.hpp"

#include <cstdlib>

#include "base/variables.hpp"

namespace envctl::testing {
namespace {

void assign(const std::string& name, const std::optional<std::string>& value) {
  if (value) {
    ::setenv(name.c_str(), value->c_str(), 1);
  } else {
    ::unsetenv(name.c_str());
  }
}

}  // namespace

std::string error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return fmt::format("{}\nhint: {}", error.what(), error.next_step());
  }
  ADD_FAILURE() << "expected an Error";
  return "";
}

ScopedVariable::ScopedVariable(std::string name, const std::optional<std::string>& value)
    : name_(std::move(name)), old_(variable(name_.c_str())) {
  assign(name_, value);
}

ScopedVariable::~ScopedVariable() {
  assign(name_, old_);
}

}  // namespace envctl::testing
