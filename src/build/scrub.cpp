#include "build/scrub.hpp"

#include "base/files.hpp"
#include "elf/object.hpp"

namespace envctl::build {
namespace {

constexpr std::string_view kNowhere = "/nonexistent";

// `old` points into `bytes`. The linker lets a symbol's name share the end of another string, so
// what follows the last slash stays where it is.
void shorten(std::string& bytes, std::string_view old, std::string_view text) {
  if (text == old || text.size() > old.size()) return;
  const auto at = static_cast<size_t>(old.data() - bytes.data());
  const size_t end = std::max(old.rfind('/') + 1, text.size() + 1);
  bytes.replace(at, end, std::string(text).append(end - text.size(), '\0'));
}

void scrub_dynamic(std::string& bytes, const BuildPaths& paths,
                   const std::optional<std::string>& place) {
  const elf::Object object(bytes);
  for (const auto search_path : {object.rpath(), object.runpath()}) {
    // Both tags may name one string, which is then edited already.
    if (!search_path || search_path->find('\0') != std::string_view::npos) continue;
    std::string portable = portable_search_path(*search_path, paths, place);
    if (portable.size() > search_path->size()) {
      portable = portable_search_path(*search_path, paths, std::nullopt);
    }
    shorten(bytes, *search_path, portable);
  }
  for (const std::string_view needed : object.needed()) {
    if (portable_search_path(needed, paths, std::nullopt) == needed) continue;
    shorten(bytes, needed, std::string(needed.substr(needed.rfind('/') + 1)));
  }
}

}  // namespace

std::string portable_search_path(std::string_view search_path, const BuildPaths& paths,
                                 const std::optional<std::string>& place) {
  Strings kept;
  for (const std::string_view folder : split(search_path, ':')) {
    const auto holds_it = [&](const std::string& each) {
      return is_within(std::string(folder), each);
    };
    std::string entry(folder);
    if (const auto prefix = std::ranges::find_if(paths.prefixes, holds_it);
        prefix != paths.prefixes.end()) {
      if (!place) continue;
      const Path target = Path(entry).lexically_normal();
      entry = "$ORIGIN/" + target.lexically_relative(Path(*prefix) / *place).native();
    } else if (folder.empty() || holds_it(std::string(kNowhere)) ||
               std::ranges::any_of(paths.temporary, holds_it)) {
      continue;
    }
    if (!contains(kept, entry)) kept.push_back(std::move(entry));
  }
  // The loader would take an empty one for the current folder.
  return kept.empty() ? "$ORIGIN" : fmt::format("{}", fmt::join(kept, ":"));
}

bool scrub(std::string& bytes, const BuildPaths& paths, const std::optional<std::string>& place) {
  const std::string original = bytes;
  if (elf::has_magic(bytes)) scrub_dynamic(bytes, paths, place);
  for (const Strings* folders : {&paths.prefixes, &paths.temporary}) {
    for (const std::string& folder : *folders) {
      std::string nowhere(kNowhere);
      nowhere.resize(folder.size(), '/');
      bytes = replace_all(bytes, folder, nowhere);
    }
  }
  return bytes != original;
}

}  // namespace envctl::build
