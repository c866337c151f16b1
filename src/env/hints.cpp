#include "env/hints.hpp"

#include <unistd.h>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "launch/names.hpp"

namespace envctl::env {

// A trial's were written where the packages' own code runs, so no link is followed.
Strings list_hints(const Path& folder) {
  Strings names = fs::is_symlink(folder) ? Strings() : list_folder(folder);
  std::erase_if(names, [&](const std::string& name) {
    return name.starts_with('.') || !fs::is_regular_file(fs::symlink_status(folder / name));
  });
  return names;
}

void share_hints(const Path& from, const Path& to) {
  for (const std::string& name : list_hints(from)) {
    boost::system::error_code lost;
    fs::create_directories(to, lost);
    if (::link((from / name).c_str(), (to / name).c_str()) != 0 && errno != EEXIST)
      fs::copy_file(from / name, to / name, lost);
  }
}

Strings files_read_at_start(const Path& generation) {
  Strings files;
  for (const std::string& name : list_hints(generation / launch::kHintsFolder)) {
    const MappedFile hint(generation / launch::kHintsFolder / name);
    const auto [head, rest] = split_once(hint.bytes(), "\n");
    const auto words = split_words(head.substr(0, 100));
    const auto plan =
        split(rest.substr(0, words.size() > 2 ? parse_number(words[2]).value_or(0) : 0), '\0');
    for (size_t at = 0; at + 1 < plan.size(); at += 2) {
      if (!plan[at + 1].empty() && !contains(files, plan[at])) files.emplace_back(plan[at]);
    }
  }
  return files;
}

}  // namespace envctl::env
