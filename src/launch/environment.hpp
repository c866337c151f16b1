#pragma once

#include <string>
#include <string_view>

#include "launch/words.hpp"

namespace envctl::launch {

/// A process's variables, in their order.
class Environment {
 public:
  Environment() = default;
  /// From a list such as `environ`.
  explicit Environment(const char* const* entries);

  /// Empty if it is unset.
  std::string get(std::string_view name) const;
  bool has(std::string_view name) const;
  void set(std::string_view name, std::string_view value);
  void unset(std::string_view name);
  /// Sets a list with colons, or unsets the variable if the list is empty.
  void set_list(std::string_view name, const Words& items);

  /// Each as NAME=VALUE.
  const Words& entries() const { return entries_; }

 private:
  Words entries_;
};

}  // namespace envctl::launch
