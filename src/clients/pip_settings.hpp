// The site's pip configuration, which uv does not read by itself. The files are read here, since
// `pip config` takes a third of a second, and pip 9 lacks it.
#pragma once

#include <string>

#include "base/toml.hpp"

namespace envctl::clients {

class PipSettings {
 public:
  /// From pip's files and PIP_* variables, in pip's order.
  static PipSettings of_site();

  /// `key` is an option's long name, such as "index-url". Empty if it is not set.
  std::string text(const std::string& key) const;
  Strings words(const std::string& key) const;
  bool is_on(const std::string& key) const;
  /// Where it is set, for a message.
  std::string origin(const std::string& key) const;

 private:
  StringMap values_;
};

/// The file of trusted certificates that a variable names, or else the system's.
std::optional<std::string> certificate_bundle();

}  // namespace envctl::clients
