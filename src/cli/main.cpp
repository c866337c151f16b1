#include <cstdlib>

#include "base/variables.hpp"
#include "cli/command.hpp"
#include "launch/names.hpp"

namespace {

// bin/envctl kept these from our dynamic loader; `check` and our children need them as they were.
void restore_loader_variables() {
  using envctl::launch::kHiddenPrefix;
  for (const auto& [name, value] : envctl::current_variables()) {
    if (!name.starts_with(kHiddenPrefix)) continue;
    ::setenv(name.substr(kHiddenPrefix.size()).c_str(), value.c_str(), 1);
    ::unsetenv(name.c_str());
  }
}

}  // namespace

int main(int argc, char** argv) {
  using namespace envctl;
  restore_loader_variables();
  cli::Console console;
  try {
    return cli::dispatch(cli::all_commands(), Strings(argv + 1, argv + argc), console);
  } catch (const std::exception&) {
    const Error error = current_error();
    console.print_error(error);
    return error.kind() == Error::Kind::usage ? cli::kUsage : cli::kFailed;
  }
}
