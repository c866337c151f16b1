#include "project/config.hpp"

#include "base/files.hpp"
#include "base/toml.hpp"
#include "base/variables.hpp"
#include "spec/cuda.hpp"

namespace envctl {
namespace {

// One file serves every user, so a place may hold `~`, `$NAME` and `${NAME}`.
std::string place_in(const Toml& value, const Path& file) {
  constexpr std::string_view kLetters =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
  std::string place;
  for (std::string_view rest = trim(value.text()); !rest.empty();) {
    const auto [before, after] = split_once(rest, "$");
    place += before;
    if (before.size() == rest.size()) break;
    const bool is_braced = after.starts_with('{');
    const std::string name(is_braced ? split_once(after.substr(1), "}").first
                                     : after.substr(0, after.find_first_not_of(kLetters)));
    const auto set = variable(name.c_str());
    if (!set) {
      throw value.error(fmt::format("`${}` is not set", name))
          .hint("set it, or give the key another value in your own `envctl/config.toml`");
    }
    place += *set;
    rest = after.substr(std::min(name.size() + (is_braced ? 2 : 0), after.size()));
  }
  if (place.empty() || contains(place, "://")) return place;
  return absolute_path(fs::absolute(expand_home(place), file.parent_path())).native();
}

std::vector<std::pair<Path, Toml>> files_by_rank() {
  const std::string home = variable("XDG_CONFIG_HOME").value_or("");
  const auto site = variable("ENVCTL_SITE_CONFIG");
  if (site && !fs::exists(expand_home(*site)))
    throw Error("ENVCTL_SITE_CONFIG names `{}`, which does not exist", *site).hint("correct it");
  std::vector<std::pair<Path, Toml>> files;
  for (const Path& file :
       {(home.starts_with('/') ? Path(home) : expand_home("~/.config")) / "envctl/config.toml",
        site ? expand_home(*site) : own_programs() / "../../etc/envctl/config.toml"}) {
    if (!is_file(file)) continue;
    const Toml& table =
        files.emplace_back(absolute_path(file), Toml::read(absolute_path(file))).second;
    table.require_format(1);
    table.allow_only({"format", "environments", "store", "mirror", "manifests", "target"});
  }
  return files;
}

template <typename Value, typename Read>
void take(Configured<Value>& setting, const Toml* written, const Read& read) {
  if (setting || written == nullptr) return;
  setting.origin = written->place();
  try {
    setting.value = read(*written);
  } catch (const Error& error) {
    setting.fault = error;
  }
}

}  // namespace

SiteConfig read_site_config() {
  SiteConfig config;
  for (const auto& [setting, name] :
       {std::pair{&config.store, "ENVCTL_CACHE"}, {&config.mirror, "ENVCTL_MIRROR"}}) {
    if (const auto value = variable(name)) *setting = {expand_home(*value).native(), name};
  }
  for (const auto& [file, table] : files_by_rank()) {
    const auto place = [&](const Toml& value) { return place_in(value, file); };
    take(config.environments, table.find("environments"), place);
    take(config.store, table.find("store"), place);
    take(config.mirror, table.find("mirror"), place);
    take(config.manifests, table.find("manifests"), [&](const Toml& list) {
      Strings folders;
      for (const Toml& each : list.items()) extend_cuda_table(folders.emplace_back(place(each)));
      return folders;
    });
    take(config.target, table.find("target"), [&](const Toml& nodes) {
      Target target = nodes.is_table() ? read_target(nodes) : read_target_file(place(nodes));
      with_context(nodes.place(), [&] { target.require_plausible(); });
      return target;
    });
  }
  return config;
}

Path own_programs() {
  boost::system::error_code no_proc;
  return fs::read_symlink("/proc/self/exe", no_proc).parent_path();
}

}  // namespace envctl
