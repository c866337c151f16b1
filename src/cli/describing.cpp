#include "cli/describing.hpp"

#include <array>

#include "base/files.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "cli/syncing.hpp"
#include "interop/found_lists.hpp"
#include "project/config.hpp"

namespace envctl::cli {
namespace {

bool names_packages(const Arguments& arguments) {
  constexpr std::array kOptions{"--requirements", "--editable", "--from"};
  // Beside a program, a profile only says which stack it is to run on.
  return !arguments.operands.empty() || (arguments.has("--profile") && !arguments.has("--for")) ||
         std::ranges::any_of(kOptions, [&](const char* option) { return arguments.has(option); });
}

bool asks_for_packages(const Arguments& arguments) {
  return names_packages(arguments) || arguments.has("--base") || arguments.has("--python") ||
         arguments.has("--for") || arguments.has("--group") || arguments.has("--extra");
}

// The nearest project, else a new one here.
Path project_folder(const Arguments& arguments, Console& console) {
  if (const auto nearest = find_project()) {
    if (*nearest != folder_of_command())
      console.note(fmt::format("Using the project in {}", *nearest));
    return *nearest;
  }
  if (!asks_for_packages(arguments) && lists_in(folder_of_command()).empty()) {
    throw Error(
        "there is no envctl.toml here or above, no list of packages here, and nothing is asked for")
        .hint("name a program, a profile or packages, as in `envctl create --for train.py`")
        .usage();
  }
  return folder_of_command();
}

// `--gpu A100 H100` would otherwise install a stranger's package of that name.
void refuse_gpus_as_packages(const Arguments& arguments) {
  for (const std::string& word : arguments.has("--gpu") ? arguments.operands : Strings()) {
    const bool is_model =
        word.find_first_of("-_") == std::string::npos && is_data_centre_gpu(word).has_value();
    if (!is_model && !word.starts_with("sm_")) continue;
    throw Error("`{}` is a GPU name, not a package", word)
        .hint("put commas between GPUs: `--gpu {},{}`", *arguments.value("--gpu"), word)
        .usage();
  }
}

// What decides a lock is copied into the project before its first one, so that a clone means the
// same anywhere.
void take_site_config(sync::Settings& settings, const sync::Workspace& workspace) {
  if (is_file(workspace.lock_file()) || workspace.options().locked) return;
  const SiteConfig config = read_site_config();
  Project project;
  if (is_file(workspace.project_file()) && (config.target || config.manifests)) {
    const std::string text = read_file(workspace.project_file());
    project = workspace.of_environment("").parse(text);
    if (contains(project.environments, workspace.environment())) project = workspace.parse(text);
  }
  if (project.manifests.empty())
    settings.manifests.insert(settings.manifests.begin(), config.manifests.get().begin(),
                              config.manifests.get().end());
  const auto arch = settings.target.implied_arch();
  if (project.target != Target() || settings.is_whole_target ||
      (arch && *arch != config.target.get().implied_arch().value_or(kHostArch)))
    return;
  Target target = config.target.get();
  target.override_with(settings.target);
  settings.target = std::move(target);
}

StringMap sources_given(const Arguments& arguments) {
  StringMap sources;
  for (const std::string& source : arguments.values("--source")) {
    const auto [name, folder] = split_once(source, "=");
    if (name.empty() || folder.empty()) {
      throw Error("`--source {}` is not NAME=DIR", source)
          .hint("write `--source msamp=../MS-AMP`")
          .usage();
    }
    sources[Requirement::parse(name).name] = folder;
  }
  return sources;
}

}  // namespace

std::vector<Option> description_options() {
  const std::vector<Option> own{
      {"--profile", "NAME", "A curated stack; `envctl profiles` lists them"},
      {"--from", path_value("PYTHON"),
       "Take the packages of an existing venv or conda environment"},
      {"--base", path_value("PYTHON"), "Build on an existing installation, whose torch is kept"},
      {"--source", "NAME=DIR", "Build a package from this checkout", true},
      manifest_option()};
  return own + package_options() + target_options();
}

int describe_and_sync(sync::Job job, const Arguments& arguments, Console& console) {
  refuse_gpus_as_packages(arguments);
  const sync::Workspace workspace =
      workspace_at(project_folder(arguments, console), arguments, console);
  // Its manifests may know the GPU that is named.
  if (is_file(workspace.project_file()))
    parse_project(read_text(workspace.project_file()), workspace.project_file());
  const Target stated = stated_target(arguments);
  // A name that comes with nothing else is more likely a misspelling than a new environment.
  job.settings = {
      .may_be_new = arguments.has("--env") && (asks_for_packages(arguments) || stated != Target() ||
                                               !is_file(workspace.project_file())),
      .base = arguments.value("--base"),
      .manifests = arguments.values("--manifest"),
      .sources = sources_given(arguments),
      .target = stated,
      .is_whole_target = arguments.has("--target")};
  if (const auto profile = arguments.value("--profile"))
    job.settings.profile = normalize_name(*profile);
  take_site_config(job.settings, workspace);
  job.wanted.finds_lists = !names_packages(arguments);
  return add_and_report(workspace, job, arguments, console);
}

}  // namespace envctl::cli
