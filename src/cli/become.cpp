#include "cli/become.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "launch/names.hpp"

namespace envctl::cli {

void pass_on_environment(const Arguments& arguments) {
  if (const auto name = arguments.value("--env"))
    ::setenv(std::string(launch::kEnvironmentVariable).c_str(), name->c_str(), 1);
}

void become(const Path& generation, const Strings& command) {
  const Path launcher = generation / std::string(launch::kRunLauncher);
  std::vector<const char*> words{launcher.c_str()};
  for (const std::string& word : command) words.push_back(word.c_str());
  words.push_back(nullptr);
  ::execv(launcher.c_str(), const_cast<char* const*>(words.data()));
  Error error = os_error("start", launcher).hint("run `envctl verify --repair`");
  require_programs_allowed(generation, "move the environment to another one");
  throw std::move(error);
}

}  // namespace envctl::cli
