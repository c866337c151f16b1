// From a command's words to the new text of the project file.
#pragma once

#include "sync/additions.hpp"

namespace envctl::sync {

struct Edited {
  /// The file's bytes, as they are to be.
  std::string text;
  Project project;
};

/// For the workspace's own part of a project file.
TomlEditor editor_of(const Workspace& workspace, const std::string& text);

/// `bytes` is unset if there is no project file yet.
Edited edit_project(const Workspace& workspace, const std::optional<std::string>& bytes,
                    const Settings& settings, const Additions& additions);

}  // namespace envctl::sync
