#include "check/sources.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/parallel.hpp"
#include "check/python_imports.hpp"
#include "check/text_search.hpp"
#include "manifest/libraries.hpp"

namespace envctl::check {
namespace {

constexpr std::string_view kGlobalFlag = "RTLD_GLOBAL";

bool is_test_file(std::string_view file) {
  return contains(file, "/tests/") || file.starts_with("tests/") || file.starts_with("test/");
}

/// Empty for a file that cannot be read, which is a fault for another pass.
std::string read_source(const Package& package, std::string_view file) {
  try {
    return read_file(package.site->folder / std::string(file));
  } catch (const Error&) {
    return "";
  }
}

/// "libcurand" for libcurand.so.10, and "libx_ffmpeg" for libx_ffmpeg6.so, since code fills that
/// in.
std::string_view library_stem(const Binary& library) {
  const std::string_view stem = top_name_of(library.file_name());
  const size_t last = stem.find_last_not_of("0123456789");
  return last != stem.npos && last >= 6 ? stem.substr(0, last + 1) : stem;
}

std::set<std::string> find_eager_imports(const Package& package) {
  std::map<std::string, std::string_view, std::less<>> files;
  for (const std::string& file : package.files) {
    if (file.ends_with(".py") && !file.starts_with("../") && !is_test_file(file))
      files.emplace(module_name_of(file), file);
  }
  std::set<std::string> imported;
  Strings pending;
  const auto import = [&](std::string_view name) {
    for (; imported.emplace(name).second; name = name.substr(0, name.rfind('.')))
      pending.emplace_back(name);
  };
  // A namespace package has no file, so what users import is the first package below it.
  for (const auto& [name, file] : files) {
    bool is_entry = !contains(name, ".") || file.ends_with("/__init__.py");
    for (size_t dot = name.find('.'); is_entry && dot != name.npos; dot = name.find('.', dot + 1))
      is_entry = !files.contains(std::string_view(name).substr(0, dot));
    if (is_entry) import(name);
  }
  while (!pending.empty()) {
    const auto found = files.find(pending.back());
    pending.pop_back();
    if (found == files.end()) continue;
    for (const auto& statement :
         parse_imports(read_source(package, found->second), found->second)) {
      if (!statement.guarded) import(statement.name);
    }
  }
  return imported;
}

}  // namespace

const std::vector<Sources::Source>& Sources::sources_of(const Package& package) {
  const auto [place, fresh] = sources_.try_emplace(&package);
  std::vector<Source>& sources = place->second;
  if (!fresh) return sources;
  for (const std::string& file : package.files) {
    if (file.ends_with(".py") && !is_test_file(file)) sources.push_back({file});
  }
  parallel_for(sources.size(), [&](size_t index) {
    Source& source = sources[index];
    source.text = read_source(package, source.file);
    source.can_load = has_any_text(source.text, library_facts().load_calls);
  });
  return sources;
}

bool Sources::always_imports(const Package& package, const std::string& module) {
  const auto [place, fresh] = eager_imports_.try_emplace(&package);
  if (fresh) place->second = find_eager_imports(package);
  return place->second.contains(module);
}

Import Sources::import_of(const Binary& module) {
  if (module.package == nullptr) return Import::unseen;
  const std::string name = module_name_of(module.name);
  if (always_imports(*module.package, name)) return Import::eager;
  const std::string_view leaf = top_name_of(module.file_name());
  Import found = Import::unseen;
  for (const Source& source : sources_of(*module.package)) {
    if (!has_text(source.text, leaf)) continue;
    for (const ImportStatement& statement : parse_imports(source.text, source.file)) {
      if (statement.name != name) continue;
      if (!statement.guarded) return Import::by_submodule;
      found = Import::guarded;
    }
  }
  return found;
}

bool Sources::package_loads(const Package* package, const Binary& library, Visibility visibility) {
  if (package == nullptr) return false;
  const auto [place, fresh] = loads_.try_emplace({package, &library, visibility});
  if (!fresh) return place->second;
  const std::string_view stem = library_stem(library);
  const std::string_view bare = stem.substr(stem.starts_with("lib") ? 3 : 0);
  bool can_load = false;
  for (const Source& source : sources_of(*package)) {
    if (!source.can_load) continue;
    if (visibility == Visibility::global && !has_text(source.text, kGlobalFlag)) continue;
    if (has_text(source.text, bare)) return place->second = true;
    can_load = true;
  }
  // The call is often in a helper, to which other files pass the name.
  return place->second = can_load && package == library.package &&
                         std::ranges::any_of(sources_of(*package), [&](const Source& source) {
                           return has_text(source.text, stem);
                         });
}

bool Sources::loads(const Binary& user, const Binary& library, Visibility visibility) {
  // What the first package loads for others is in the manifest, and needs no guess.
  const bool of_first = top_name_of(library.name) == library_facts().first.package;
  if (package_loads(user.package, library, visibility)) return true;
  if (!of_first && package_loads(library.package, library, visibility)) return true;
  if (visibility == Visibility::local) return false;
  // Compiled code may do the loading, and its constants then name the flag.
  return user.file->object && has_text(user.file->object->constants(), kGlobalFlag);
}

}  // namespace envctl::check
