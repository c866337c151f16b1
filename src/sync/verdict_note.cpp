#include "sync/verdict_note.hpp"

#include <unistd.h>

#include "base/hash.hpp"
#include "base/json.hpp"

namespace envctl::sync {
namespace {

constexpr const char* kNoteFile = "envctl/verdict";

Json read_note(const Path& generation) {
  return parse_json(read_file_if_exists(generation / kNoteFile).value_or("{}"), kNoteFile);
}

// `files` are relative to the project, which may move.
std::string digest_of(const Workspace& workspace, const Strings& files) {
  std::string text;
  for (const Path& each : workspace.programs())
    text += each.lexically_relative(workspace.folder()).native() + '\0';
  for (const std::string& each : files) text += sha256(read_if_readable(workspace.folder() / each));
  return text.empty() ? "" : sha256(text);
}

}  // namespace

Verdict judge_and_note(const Workspace& workspace, const Lock& lock, const Path& generation,
                       const std::string& contents, const Strings& faults) {
  Verdict verdict = judge(workspace, lock, generation, contents);
  for (const std::string& text : faults)
    verdict.faults.push_back({.text = text, .fix = "take another release of it"});
  Strings files;
  for (const Path each : verdict.files_read)
    files.push_back(each.lexically_relative(workspace.folder()).native());
  const bool is_ready = verdict.reservations().empty();
  const Path note = generation / kNoteFile;
  if (is_ready && files.empty()) {
    try_remove(note);
  } else if (::access(note.parent_path().c_str(), W_OK) == 0) {
    replace_file(note,
                 format_json({{"ready", is_ready},
                              {"contents", contents},
                              {"faults", faults},
                              {"files", files},
                              {"digest", digest_of(workspace, files)}}),
                 0444);
  }
  return verdict;
}

bool has_new_work(const Workspace& workspace, const Path& generation) {
  const Json note = read_note(generation);
  return !workspace.options().command.empty() ||
         note.value("digest", "") != digest_of(workspace, note.value("files", Strings()));
}

Verdict judge_again(const Workspace& workspace, const Lock& lock, const Path& generation) {
  const Json note = read_note(generation);
  const bool is_new = has_new_work(workspace, generation);
  if (!is_new && note.value("ready", true)) return {};
  Verdict verdict =
      judge_and_note(workspace, lock, generation, note.value("contents", random_name()),
                     note.value("faults", Strings()));
  // They have been through the repair.
  for (resolve::Fault& fault : verdict.faults)
    fault.may_be_repaired &= is_new || (!fault.is_minor && !workspace.options().allow_broken);
  return verdict;
}

}  // namespace envctl::sync
