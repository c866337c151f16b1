// Where a project keeps its environments, and the way back. An empty name is the top level.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace envctl::launch {

/// The nearest directory, from the current one upwards, that holds the project file.
std::optional<std::string> nearest_project();

/// `PROJECT/.envctl`, or `PROJECT/.envctl/envs/NAME`, or the same where its link leads.
std::string prefix_in(std::string_view project, std::string_view environment);
std::string prefix_below(const std::string& top, std::string_view environment);
/// `envctl.lock`, or `envctl.NAME.lock`.
std::string lock_name(std::string_view environment);
/// `envctl VERB`, with the `--env` that a prefix needs, going by its path.
std::string command_for(std::string_view verb, std::string_view prefix);

/// The `.envctl` that a prefix is or lies in, going by its path; empty if there is none.
std::string_view hidden_folder_of(std::string_view prefix);
/// The project in whose `.envctl` a prefix lies now.
std::optional<std::string> project_around(std::string_view prefix);

/// What `{project}` stands for in a generation's variables. Away from its project, that is where
/// the project last was, or else the nearest one. Empty if there is none of these.
std::string project_of(const std::string& generation);

}  // namespace envctl::launch
