#include "base/files.hpp"
#include "base/json.hpp"
#include "base/url.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "cli/syncing.hpp"
#include "launch/names.hpp"
#include "launch/project.hpp"
#include "ops/usage.hpp"
#include "project/config.hpp"

namespace envctl::cli {
namespace {

std::string size_text(const ops::Usage& usage) {
  return fmt::format("{}, {}", human_bytes(usage.bytes), counted(usage.inodes, "inode"));
}

Json sized(Json facts, const ops::Usage& usage) {
  facts["bytes"] = usage.bytes;
  facts["inodes"] = usage.inodes;
  return facts;
}

// The project's own target and manifests take the place of the settings'.
std::vector<Strings> settings_in_force(const sync::Workspace& workspace) {
  SiteConfig config = read_site_config();
  if (is_file(workspace.project_file())) {
    const Project project = workspace.parse(read_file(workspace.project_file()));
    const bool is_locked = is_file(workspace.lock_file());
    const std::string origin = workspace.project_file().native();
    if (is_locked) config.target = {};
    if (is_locked) config.manifests = {};
    if (project.target != Target()) config.target = {project.target, origin};
    if (!project.manifests.empty()) config.manifests = {project.manifests, origin};
  }
  const auto row = [](const char* name, const std::string& value, const std::string& origin,
                      const char* otherwise) {
    return Strings{name, value.empty() ? otherwise : value, origin.empty() ? "default" : origin};
  };
  const Target& target = config.target.get();
  return {
      row("environments", config.environments.get(), config.environments.origin, "in each project"),
      row("store", workspace.store().folder().parent_path().native(), config.store.origin, ""),
      row("mirror", without_tokens(without_credentials(config.mirror.get())), config.mirror.origin,
          "none"),
      row("manifests", fmt::to_string(fmt::join(config.manifests.get(), ", ")),
          config.manifests.origin, "built in"),
      row("target", target == Target() ? "" : describe(target), config.target.origin, "this node")};
}

void add_environment(const Path& root, bool with_generations, std::vector<Strings>& rows,
                     Json& list) {
  const env::Prefix prefix(root);
  const ops::PrefixUsage usage = ops::usage_of(prefix);
  const auto live = prefix.current();
  const std::string project = launch::project_around(root.native()).value_or("");
  rows.push_back(
      {root.native(), size_text(usage.whole), project.empty() ? "" : "project " + project});
  Json generations = Json::array();
  for (const auto& [name, own] : usage.generations) {
    const bool is_live = live && live->name == name;
    if (with_generations) rows.push_back({"  " + name, size_text(own), is_live ? "live" : ""});
    generations.push_back(sized({{"name", name}, {"live", is_live}}, own));
  }
  list.push_back(sized({{"prefix", root.native()},
                        {"project", project.empty() ? Json() : Json(project)},
                        {"generations", generations}},
                       usage.whole));
}

int show_info(const Arguments& arguments, Console& console) {
  const sync::Workspace workspace = any_workspace(arguments, console);
  std::vector<Strings> settings = settings_in_force(workspace), sizes{{"PLACE", "SIZE"}};
  Json report{{"settings", Json::object()}, {"environments", Json::array()}};
  for (const Strings& row : settings)
    report["settings"][row[0]] = {{"value", row[1]}, {"origin", row[2]}};
  std::set<Path> prefixes = arguments.has("--all") ? ops::known_prefixes() : std::set<Path>();
  if (env::Prefix(workspace.prefix()).exists()) prefixes.insert(workspace.prefix());
  for (const Path& each : prefixes)
    add_environment(each, !arguments.has("--all"), sizes, report["environments"]);
  const ops::Usage stored = ops::usage_of(workspace.store());
  const std::string store = workspace.store().folder().parent_path().native();
  sizes.push_back({store, size_text(stored),
                   "the store; a file that is linked from it counts once in a quota"});
  report["store"] = sized({{"path", store}}, stored);
  if (arguments.has("--json")) {
    console.print(format_json(report));
    return kDone;
  }
  settings.insert(settings.begin(), {"SETTING", "VALUE", "FROM"});
  console.print_table(settings);
  console.print("\n");
  console.print_table(sizes);
  return kDone;
}

}  // namespace

CommandSpec info_command() {
  return {.name = "info",
          .group = Group::diagnose,
          .summary = "Show the settings in force, and the bytes and inodes in use",
          .options = {{"--all", "", "List every environment of yours, with its project"},
                      env_option(),
                      prefix_option(),
                      json_option()},
          .examples = {"envctl info", "envctl info --all"},
          .action = show_info};
}

}  // namespace envctl::cli
