#include "cli/reading.hpp"

#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "env/prefix.hpp"
#include "launch/project.hpp"

namespace envctl::cli {

std::vector<Option> reading_options() {
  return {env_option(), prefix_option(), generation_option(), json_option()};
}

Lock lock_to_read(const Arguments& arguments) {
  if (!env::Prefix(locate_prefix(arguments)).current()) return newest_lock(arguments);
  return read_lock(locate_generation(arguments).lock_file());
}

Lock newest_lock(const Arguments& arguments) {
  const auto project = find_project();
  const Path beside = project.value_or("") / launch::lock_name(chosen_environment(arguments));
  const bool named = arguments.has("--prefix") || arguments.has("--generation");
  if (project && !named && is_file(beside)) return read_lock(beside);
  return read_lock(locate_generation(arguments).lock_file());
}

}  // namespace envctl::cli
