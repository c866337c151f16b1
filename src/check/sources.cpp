#include "check/sources.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "base/files.hpp"
#include "model/libraries.hpp"

namespace envctl::check {
namespace {

void for_each_source(const Package& package, const std::function<void(std::string_view)>& visit) {
  for (const std::string& file : package.files) {
    const Path path = package.site->folder / file;
    if (file.ends_with(".py") && is_file(path) && ::access(path.c_str(), R_OK) == 0)
      visit(MappedFile(path).bytes());
  }
}

bool has_word(std::string_view line, std::string_view word) {
  std::string spaced(line);
  std::ranges::replace_if(
      spaced, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; }, ' ');
  return contains(split_words(spaced), word);
}

/// "curand" for libcurand.so.10.
std::string_view library_stem(const Binary& library) {
  std::string_view stem = top_name_of(library.file_name());
  if (stem.starts_with("lib")) stem.remove_prefix(3);
  return stem;
}

}  // namespace

const Strings& HandLoading::loading_sources(const Package& package) {
  const auto [place, fresh] = sources_.try_emplace(&package);
  Strings& sources = place->second;
  if (!fresh) return sources;
  for_each_source(package, [&](std::string_view source) {
    static constexpr std::string_view kCalls[] = {"CDLL(", "LoadLibrary(", "load_library(",
                                                  "dlopen"};
    if (std::ranges::any_of(kCalls, [&](std::string_view call) { return contains(source, call); }))
      sources.emplace_back(source);
  });
  return sources;
}

bool HandLoading::loads(const Binary& user, const Binary& library, Visibility visibility) {
  const auto shows = [&](const Package* package) {
    return package != nullptr &&
           std::ranges::any_of(loading_sources(*package), [&](const std::string& source) {
             return contains(source, library_stem(library)) &&
                    (visibility == Visibility::local || contains(source, "RTLD_GLOBAL"));
           });
  };
  // What the first package loads for others is in the manifest, and needs no guess.
  const bool declared = top_name_of(library.name) == library_facts().first.package;
  return shows(user.package) || (!declared && shows(library.package));
}

bool is_imported_on_demand(const Binary& module) {
  if (module.package == nullptr) return false;
  const std::string_view name = top_name_of(module.file_name());
  bool on_demand = false;
  bool at_once = false;
  for_each_source(*module.package, [&](std::string_view source) {
    if (!contains(source, name)) return;
    for (const std::string_view line : split_lines(source)) {
      if (!contains(line, name) || !has_word(line, name)) continue;
      const std::string_view statement = trim(line);
      if (statement.starts_with("import ") || statement.starts_with("from "))
        (line.front() == statement.front() ? at_once : on_demand) = true;
      // Alone on its line, it continues an import whose depth is not seen here.
      if (split_once(statement, ",").first == name) at_once = true;
    }
  });
  return on_demand && !at_once;
}

}  // namespace envctl::check
