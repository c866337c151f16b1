#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/files.hpp"

namespace envctl::testing {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

/// The message and hint of the Error that `work` throws; the test fails if it throws none.
std::string error_of(const std::function<void()>& work);

/// Sets or unsets a variable of this process until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(std::string name, const std::optional<std::string>& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  std::string name_;
  std::optional<std::string> old_;
};

}  // namespace envctl::testing
