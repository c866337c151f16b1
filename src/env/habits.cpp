#include "env/habits.hpp"

#include <unistd.h>

#include "base/embedded.hpp"
#include "base/files.hpp"
#include "launch/names.hpp"
#include "launch/words.hpp"

namespace envctl {

std::span<const EmbeddedFile> activation_script();

namespace env {
namespace {

// pyright takes this folder for any release of Python.
constexpr const char* kEditorsFile = "lib/site-packages/envctl.pth";
constexpr std::string_view kWrittenByUs = "# Written by envctl.";

bool is_free_or_ours(const Path& file) {
  return !fs::exists(fs::symlink_status(file)) || read_if_readable(file).starts_with(kWrittenByUs);
}

// Editors follow one level of these files, so the base's and the editable folders are repeated.
std::string paths_for_editors(const Generation& live) {
  std::string text = fmt::format("{}\n", kWrittenByUs);
  for (const std::string& python : list_folder(live.root / "lib")) {
    const Path site = Path("lib") / python / "site-packages";
    if (!python.starts_with("python3") || !is_file(live.root / site / "_envctl.pth")) continue;
    text += fmt::format("../../{}/{}\n", live.name, site);
    // From a project's link to this prefix, `..` would lead elsewhere.
    if (is_file(live.root / "../.." / launch::kProjectNote))
      text += fmt::format("{}\n", live.root / site);
    for (const std::string& name : list_folder(live.root / site)) {
      const std::string lines =
          name.ends_with(".pth") ? read_if_readable(live.root / site / name) : "";
      for (const std::string_view line : split_lines(lines)) {
        if (line.starts_with('/')) text += fmt::format("{}\n", line);
      }
    }
  }
  return text;
}

}  // namespace

std::string_view activate_text() {
  return activation_script().front().bytes();
}

void add_venv_files(const Path& prefix, const Generation& live) {
  for (const auto& [name, text] : {std::pair{kActivateFile, std::string(activate_text())},
                                   {kEditorsFile, paths_for_editors(live)}}) {
    const Path file = prefix / name;
    if (read_if_readable(file) == text || !is_free_or_ours(file)) continue;
    try {
      make_shared_folders(file.parent_path());
      replace_file(file, text);
      share_like_parent(file);
    } catch (const Error&) {
      continue;  // The environment works without them.
    }
  }
}

void remove_venv_files(const Path& prefix) {
  for (const char* name : {kActivateFile, kEditorsFile}) {
    if (is_free_or_ours(prefix / name)) try_remove(prefix / name);
  }
  for (const char* folder : {"lib/site-packages", "lib"}) ::rmdir((prefix / folder).c_str());
}

}  // namespace env
}  // namespace envctl
