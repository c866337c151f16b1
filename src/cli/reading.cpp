#include "cli/reading.hpp"

#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "env/prefix.hpp"
#include "launch/project.hpp"

namespace envctl::cli {
namespace {

Lock generations_lock(const Arguments& arguments) {
  return read_lock(env::Generation{"", locate_generation(arguments)}.lock_file());
}

}  // namespace

Option generation_option() {
  return {"--generation", "NAME", "Use this generation rather than the live one"};
}

std::vector<Option> reading_options() {
  return {env_option(), prefix_option(), generation_option(), json_option()};
}

Lock lock_to_read(const Arguments& arguments) {
  return env::Prefix(locate_prefix(arguments)).current() ? generations_lock(arguments)
                                                         : newest_lock(arguments);
}

Lock newest_lock(const Arguments& arguments) {
  const auto project = find_project();
  const Path beside = project.value_or("") / launch::lock_name(chosen_environment(arguments));
  const bool named = arguments.has("--prefix") || arguments.has("--generation");
  return project && !named && is_file(beside) ? read_lock(beside) : generations_lock(arguments);
}

}  // namespace envctl::cli
