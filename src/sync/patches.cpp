#include "sync/patches.hpp"

#include "base/diff.hpp"
#include "base/files.hpp"
#include "env/patches.hpp"

namespace envctl::sync {

StringMap patches_for(const Workspace& workspace, const Project& project, const Lock& lock) {
  StringMap texts;
  for (const auto& [name, file] : project.patches) {
    const Record* record = lock.supplier_of(name);
    if (record == nullptr || record->build_only) continue;
    if (record->source() == Source::base || record->is_editable())
      throw Error("{} is the base's or editable, so `{}` cannot be applied", name, file)
          .hint("run `{} --drop {}`", workspace.command("patch"), name);
    // Only a patch of CRLF sources has both kinds of line ends.
    const std::string bytes = read_file(workspace.resolve(file));
    std::string text = bytes.starts_with("--- ") && !contains(split_once(bytes, "\n").first, "\r")
                           ? bytes
                           : decode_text(bytes);
    if (!text.ends_with('\n')) text += '\n';
    with_context(file, [&] {
      parse_diff(text);
      Toml::parse("text = " + toml_string(text), "its text must be UTF-8");
    });
    texts[record->name] = std::move(text);
  }
  return texts;
}

void require_edits_saved(const Workspace& workspace, const env::Generation& live,
                         const Strings& closed) {
  for (const std::string& key : env::open_packages(live.root)) {
    if (contains(closed, key) || env::edits_to(live.root, key).empty()) continue;
    throw Error("{} has edits that are not saved, so nothing was changed", key)
        .hint("keep them with `{0} --save {1}`, or give them up with `{0} --drop {1}`",
              workspace.command("patch"), key);
  }
}

}  // namespace envctl::sync
