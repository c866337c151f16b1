#include "cli/command.hpp"

int main(int argc, char** argv) {
  using namespace envctl;
  cli::Console console;
  try {
    return cli::dispatch(Strings(argv + 1, argv + argc), console);
  } catch (const std::exception&) {
    const Error error = current_error();
    console.print_error(error);
    return error.is_usage() ? cli::kUsage : cli::kFailed;
  }
}
