#include "cli/become.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "cli/locate.hpp"
#include "cluster/mount.hpp"
#include "launch/names.hpp"
#include "store/store.hpp"

namespace envctl::cli {

Option image_option() {
  return {"--image", path_value("FILE"), "Use the image that `envctl pack` wrote to this file"};
}

env::Generation generation_to_run(const Arguments& arguments, Console& console) {
  if (!arguments.has("--image")) return locate_runnable_generation(arguments);
  for (const char* option : {"--prefix", "--generation"}) {
    if (arguments.has(option))
      throw Error("`--image` and `{}` each name an environment", option).hint("give one").usage();
  }
  const auto marks = [&] { return store::Store::open(console).cache_folder("images"); };
  const cluster::Image image(*arguments.value("--image"), marks, console);
  return env::Prefix(cluster::enter_image(image, console)).live();
}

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
