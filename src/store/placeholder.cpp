#include "store/placeholder.hpp"

#include <cstring>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace envctl::store {
namespace {

constexpr std::string_view kImpliedPlaceholder = "/opt/anaconda1anaconda2anaconda3";
constexpr int kMaxJsonDepth = 16;

struct Patch {
  std::string path;
  std::string placeholder;
  bool binary = false;
};

std::vector<Patch> patches_in_paths_json(const std::string& text) {
  std::vector<Patch> patches;
  // Most packages have none. The file can list tens of thousands of paths, so no row is kept.
  if (!contains(text, "prefix_placeholder")) return patches;
  const auto read_row = [&](int depth, Json::parse_event_t event, const Json& row) {
    if (depth > kMaxJsonDepth) throw malformed("info/paths.json nests too deeply");
    if (depth != 2 || event != Json::parse_event_t::object_end) return true;
    if (row.contains("prefix_placeholder") && !row.at("prefix_placeholder").is_null()) {
      patches.push_back({row.at("_path").get<std::string>(),
                         row.at("prefix_placeholder").get<std::string>(),
                         row.contains("file_mode") && row.at("file_mode") == "binary"});
    }
    return false;
  };
  try {
    std::ignore = Json::parse(text, read_row);
  } catch (const Json::exception& error) {
    throw malformed(fmt::format("info/paths.json: {}", error.what()));
  }
  return patches;
}

std::string unquoted(std::string_view text) {
  const bool quoted = text.size() >= 2 && text.starts_with('"') && text.ends_with('"');
  return std::string(quoted ? text.substr(1, text.size() - 2) : text);
}

// Each line is `PLACEHOLDER MODE PATH`, or only a path.
std::vector<Patch> patches_in_has_prefix(const std::string& text) {
  std::vector<Patch> patches;
  for (const std::string_view line : split_lines(text)) {
    if (trim(line).empty() || line.starts_with('#')) continue;
    const auto [placeholder, rest] = split_once(trim(line), " ");
    const auto [mode, path] = split_once(rest, " ");
    if (mode == "text" || mode == "binary") {
      patches.push_back({unquoted(path), unquoted(placeholder), mode == "binary"});
    } else {
      patches.push_back({unquoted(trim(line)), std::string(kImpliedPlaceholder)});
    }
  }
  return patches;
}

// A file with its placeholders replaced. In a binary, each C string keeps its length: its tail
// moves up and NULs fill its end.
class PatchedFile final : public Stream {
 public:
  PatchedFile(const Path& file, const Patch& patch) : file_(file), patch_(patch) {}

  std::string_view next() override {
    out_.clear();
    while (out_.empty() && !ended_) {
      const std::string_view chunk = file_.next();
      ended_ = chunk.empty();
      pending_ += chunk;
      // The end of a chunk may be the start of a placeholder.
      const size_t kept = ended_ ? 0 : std::min(pending_.size(), patch_.placeholder.size() - 1);
      pending_.erase(0, patch_up_to(pending_.size() - kept));
    }
    if (ended_) out_.append(std::exchange(owed_, 0), '\0');
    return out_;
  }

 private:
  // Returns how much of `pending_` it has used, which a placeholder can take past `end`.
  size_t patch_up_to(size_t end) {
    const std::string_view text = pending_;
    const std::string& placeholder = patch_.placeholder;
    size_t at = 0;
    while (at < end) {
      const void* match =
          ::memmem(&text[at], text.size() - at, placeholder.data(), placeholder.size());
      const size_t stop = match == nullptr ? end : static_cast<const char*>(match) - text.data();
      copy(text.substr(at, stop - at));
      if (match == nullptr) return end;
      out_ += kPlaceholderPrefix;
      if (patch_.binary) owed_ += placeholder.size() - kPlaceholderPrefix.size();
      at = stop + placeholder.size();
    }
    return at;
  }

  void copy(std::string_view bytes) {
    const size_t end = owed_ > 0 ? bytes.find('\0') : std::string_view::npos;
    out_ += bytes.substr(0, end);
    if (end != std::string_view::npos)
      out_.append(std::exchange(owed_, 0), '\0').append(bytes, end);
  }

  fetch::FileStream file_;
  const Patch& patch_;
  std::string pending_;
  std::string out_;
  size_t owed_ = 0;  ///< NULs to add where the present string ends.
  bool ended_ = false;
};

std::vector<Patch> patches_of(const Path& root) {
  if (is_file(root / "info/paths.json"))
    return patches_in_paths_json(read_file(root / "info/paths.json"));
  if (is_file(root / "info/has_prefix"))
    return patches_in_has_prefix(read_file(root / "info/has_prefix"));
  return {};
}

}  // namespace

void replace_placeholders(EntryWriter& writer) {
  for (const Patch& patch : patches_of(writer.root())) {
    const std::optional<Member> member = writer.file(patch.path);
    if (!member || patch.placeholder.empty()) continue;
    if (patch.binary && patch.placeholder.size() < kPlaceholderPrefix.size()) {
      throw malformed(fmt::format("the prefix in `{}` is too short to replace", patch.path));
    }
    // It reads the old file, which stays open, while a new one takes its name.
    PatchedFile patched(writer.root() / member->path, patch);
    writer.add_file(member->path, member->executable, patched);
  }
}

std::vector<PrefixedFile> prefixed_files(const Entry& package) {
  // conda-build writes both lists, and the older has no row for a file without the prefix.
  const auto short_list = read_file_if_exists(package.root / "info/has_prefix");
  std::vector<PrefixedFile> files;
  for (const Patch& patch :
       short_list ? patches_in_has_prefix(*short_list) : patches_of(package.root)) {
    const Member* member = package.find(patch.path);
    if (member == nullptr || member->type != Member::Type::file) continue;
    const size_t length = std::max(patch.placeholder.size(), kPlaceholderPrefix.size());
    files.push_back({member, patch.binary, length - kPlaceholderPrefix.size()});
  }
  return files;
}

}  // namespace envctl::store
