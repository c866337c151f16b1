#include "cli/reading.hpp"

#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "env/prefix.hpp"
#include "launch/project.hpp"

namespace envctl::cli {

Option generation_option() {
  return {"--generation", "NAME", "Use this generation rather than the live one"};
}

std::vector<Option> reading_options() {
  return {env_option(), prefix_option(), generation_option(), json_option()};
}

Lock lock_to_read(const Arguments& arguments) {
  const Path prefix = locate_prefix(arguments);
  const Path beside =
      find_project().value_or("") / launch::lock_name(chosen_environment(arguments));
  const bool named = arguments.has("--prefix") || arguments.has("--generation");
  if (!named && !env::Prefix(prefix).current() && is_file(beside)) return read_lock(beside);
  return read_lock(env::Generation{"", locate_generation(arguments)}.lock_file());
}

}  // namespace envctl::cli
