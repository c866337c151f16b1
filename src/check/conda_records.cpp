#include "check/conda_records.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "check/text_search.hpp"

namespace envctl::check {
namespace {

/// The strings of the first array with this key. Those with escapes are left out.
std::vector<std::string_view> string_array(std::string_view json, std::string_view key) {
  std::vector<std::string_view> items;
  const std::string quoted = fmt::format("\"{}\":", key);
  const size_t found = json.find(quoted);
  if (found == json.npos) return items;
  size_t at = json.find_first_not_of(" \t\r\n", found + quoted.size());
  if (at == json.npos || json[at] != '[') return items;
  while ((at = json.find_first_not_of(" \t\r\n,", at + 1)) != json.npos && json[at] == '"') {
    const size_t start = at + 1;
    at = json.find('"', start);
    if (at == json.npos) break;
    const std::string_view item = json.substr(start, at - start);
    if (!contains(item, "\\")) items.push_back(item);
  }
  return items;
}

}  // namespace

std::vector<std::string_view> CondaRecord::files() const {
  return string_array(json.bytes(), "files");
}

bool CondaRecord::lists(std::string_view file) const {
  return has_text(json.bytes(), fmt::format("\"{}\"", file));
}

bool CondaRecord::depends_on(std::string_view package) const {
  return std::ranges::any_of(string_array(json.bytes(), "depends"), [&](std::string_view spec) {
    return split_once(spec, " ").first == package;
  });
}

std::vector<CondaRecord> read_conda_records(const Path& prefix) {
  std::vector<CondaRecord> records;
  for (const std::string& file : list_folder(prefix / "conda-meta")) {
    const Path path = prefix / "conda-meta" / file;
    if (!file.ends_with(".json") || !is_file(path) || ::access(path.c_str(), R_OK) != 0) continue;
    // NAME-VERSION-BUILD.json
    const std::string stem = file.substr(0, file.rfind('-'));
    const size_t dash = stem.rfind('-');
    records.push_back({stem.substr(0, dash), stem.substr(dash + 1), MappedFile(path)});
  }
  return records;
}

}  // namespace envctl::check
