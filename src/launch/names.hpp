// Names that envctl and the launcher agree on. They are part of the stored format.
#pragma once

#include <string_view>

namespace envctl::launch {

// In a project.
inline constexpr std::string_view kProjectFile = "envctl.toml";
inline constexpr std::string_view kLockFile = "envctl.lock";
inline constexpr std::string_view kDefaultPrefix = ".envctl";
/// Where the environments live elsewhere, a link of this name in it leads to a `.envctl` there.
/// Beside that one, a file has the project's path.
inline constexpr const char* kElsewhereLink = "elsewhere";
inline constexpr const char* kProjectNote = "project";
/// Below that, it holds the prefixes of the named environments.
inline constexpr std::string_view kNamedPrefixes = "envs";
/// What `--env` calls the top level of the project file.
inline constexpr std::string_view kTopLevelName = "default";

// In a prefix.
inline constexpr std::string_view kCurrentFile = "current";
/// Holds a file for each generation that is no longer live, dated when it was last wanted.
inline constexpr std::string_view kRetiredFolder = "retired";

// In a generation.
/// envctl's own files, among them copies of the project file and the lock.
inline constexpr std::string_view kOwnFolder = "envctl";
inline constexpr std::string_view kConfigFile = "envctl/loader.conf";
/// Every folder, and the time that all were given; see env/receipt.cpp.
inline constexpr const char* kFoldersFile = "envctl/folders";
/// What earlier starts loaded; see runtime/python/_envctl_hints.py. The receipt does not list them.
inline constexpr const char* kHintsFolder = "envctl/hints";
/// Set inside `run --sandbox`, whose JIT caches must not be loaded outside it.
inline constexpr std::string_view kSandboxVariable = "ENVCTL_SANDBOX";
/// For each editable package, its folder when it was built and as the lock has it; each ends in
/// NUL.
inline constexpr std::string_view kEditableFile = "envctl/editable";
/// Where the project was when the generation was made or packed, if a variable needs that.
inline constexpr std::string_view kProjectPathFile = "envctl/project-path";
/// A named environment's name, for its tasks.
inline constexpr const char* kEnvironmentNameFile = "envctl/name";
/// The launcher that starts any command: `GENERATION/envctl/run CMD…`.
inline constexpr std::string_view kRunLauncher = "envctl/run";
/// Every soname in the generation, one a line; read only when LD_PRELOAD is set.
inline constexpr std::string_view kSonamesFile = "envctl/sonames";
/// Holds an empty libcuda.so.1, which stops the loader's search before it reaches a stub.
inline constexpr std::string_view kNoDriverFolder = "envctl/no-driver-on-this-node";
inline constexpr std::string_view kPythonLauncher = "bin/python";
/// The real programs and scripts of bin/. As its sibling, it keeps `$ORIGIN/../lib` true.
inline constexpr std::string_view kProgramsFolder = "programs";
/// Those of other folders stay there, as `.NAME.real`.
inline constexpr std::string_view kHiddenEnding = ".real";

// Variables.
inline constexpr std::string_view kGenerationVariable = "ENVCTL_GENERATION";
/// Chooses a named environment, as `--env` does.
inline constexpr std::string_view kEnvironmentVariable = "ENVCTL_ENV";
/// Lets Python start on a node whose driver is too old for the lock.
inline constexpr std::string_view kIgnoreDriverVariable = "ENVCTL_IGNORE_DRIVER";
/// Put before the name of the user's LD_* variable to keep it from one start of the dynamic loader.
inline constexpr std::string_view kHiddenPrefix = "ENVCTL_HIDDEN_";

/// Whether this can name a generation: one path part that is not hidden.
constexpr bool is_generation_name(std::string_view name) {
  return !name.empty() && name.front() != '.' && name.find('/') == std::string_view::npos;
}

}  // namespace envctl::launch
