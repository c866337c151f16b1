#include "build/source_info.hpp"

#include <array>

#include "base/files.hpp"
#include "check/python_imports.hpp"
#include "launch/words.hpp"
#include "spec/requirement.hpp"

namespace envctl::build {
namespace {

constexpr std::string_view kNativeFlag = "-march=native";

bool is_named(std::string_view path, const Strings& globs) {
  return glob_match_any(globs, path.substr(path.rfind('/') + 1));
}

bool is_native_source(std::string_view path) {
  return is_named(path,
                  {"*.c", "*.cc", "*.cpp", "*.cxx", "*.cu", "*.pyx", "*.f", "*.f90", "*.F90"});
}

bool is_build_script(std::string_view path) {
  return is_named(path, {"setup.py", "setup.cfg", "pyproject.toml", "CMakeLists.txt", "*.cmake",
                         "meson.build", "Makefile"});
}

// Native code that is only a test's or an example's asks for no compiler.
bool is_aside(std::string_view path) {
  return glob_match_any(Strings{"test*/**", "**/test*/**", "doc*/**", "example*/**"}, path);
}

// The string literals of `KEY=[…]`.
Strings literal_list(std::string_view script, std::string_view key) {
  std::string_view rest = trim(split_once(script, key).second);
  if (!rest.starts_with('=')) return {};
  rest = trim(rest.substr(1));
  if (!rest.starts_with('[')) return {};
  Strings items;
  for (size_t at = 0; (at = rest.find_first_of("'\"]#", at)) < rest.size() && rest[at] != ']';) {
    const size_t end = rest.find(rest[at] == '#' ? '\n' : rest[at], at + 1);
    if (end == std::string_view::npos) break;
    if (rest[at] != '#') items.emplace_back(rest.substr(at + 1, end - at - 1));
    at = end + 1;
  }
  return items;
}

std::optional<WheelMetadata> static_metadata(const Toml& project) {
  const Strings dynamic = project.strings("dynamic");
  for (const char* field : {"version", "dependencies", "optional-dependencies"}) {
    if (contains(dynamic, field)) return std::nullopt;
  }
  WheelMetadata metadata{.name = normalize_name(project.at("name").text()),
                         .version = project.at("version").as<Version>(),
                         .requires_python = project.text("requires-python"),
                         .requires_dist = project.strings("dependencies")};
  const Toml* extras = project.find("optional-dependencies");
  for (const Toml& extra : extras != nullptr ? extras->members() : std::span<const Toml>()) {
    metadata.extras.push_back(normalize_name(extra.key()));
    for (const Toml& item : extra.items()) {
      auto wanted = item.as<Requirement>();
      wanted.marker = fmt::format("{}extra == \"{}\"",
                                  wanted.marker.empty() ? "" : "(" + wanted.marker + ") and ",
                                  metadata.extras.back());
      metadata.requires_dist.push_back(wanted.str());
    }
  }
  return metadata;
}

void read_pyproject(const Path& path, SourceInfo& found) {
  const Toml file = Toml::read(path);
  const Toml* system = file.find("build-system");
  if (system != nullptr && system->find("requires") != nullptr) {
    found.requirements = system->strings("requires");
  }
  const Toml* tool = file.find("tool");
  if (const Toml* poetry = tool != nullptr ? tool->find("poetry") : nullptr)
    found.name = normalize_name(poetry->text("name"));
  if (const Toml* project = file.find("project")) {
    found.name = normalize_name(project->text("name"));
    found.metadata = static_metadata(*project);
  }
}

// The literal of the first `name=…` after `start`, in a setup script or its configuration.
std::string stated_name(std::string_view text, std::string_view start) {
  const std::string_view rest = trim(split_once(split_once(text, start).second, "name").second);
  if (!rest.starts_with('=')) return "";
  const std::string_view value = trim(rest.substr(1));
  if (start.starts_with('[')) return normalize_name(trim(split_once(value, "\n").first));
  // It may be a variable that the script has set.
  const std::string variable = "\n" + std::string(value.substr(0, value.find_first_of(",) \n")));
  const std::string_view literal =
      value.find_first_of("'\"") == 0
          ? value
          : trim(split_once(split_once(text, variable).second, "=").second);
  if (literal.find_first_of("'\"") != 0) return "";
  return normalize_name(split_once(literal.substr(1), literal.substr(0, 1)).first);
}

void read_setup_script(const Path& path, SourceInfo& found) {
  const std::string script = read_text(path);
  for (const check::ImportStatement& each : check::parse_imports(script, "setup.py")) {
    const std::string name(split_once(each.name, ".").first);
    if (!name.empty() && !contains(found.imports, name)) found.imports.push_back(name);
    if (!each.guarded && !contains(found.needed_imports, name))
      found.needed_imports.push_back(name);
  }
  if (found.name.empty()) found.name = stated_name(script, "setup(");
  for (std::string& each : literal_list(script, "setup_requires")) {
    found.requirements.push_back(std::move(each));
  }
}

bool names_extension(const std::string& script) {
  std::string text = replace_all(lower(script), "_", "-");
  // A requirement and a classifier say nothing of how it is built.
  for (const char* other : {"-extensions", ":: libraries"}) text = replace_all(text, other, "");
  return std::ranges::any_of(
      std::array{"extension", "ext-modules", "cython", "cmake", "scikit-build", "skbuild", "meson",
                 "cffi", "build-ext", "libraries"},
      [&](std::string_view word) { return contains(text, word); });
}

bool names_cuda_build(const std::string& script) {
  const std::string text = lower(script);
  return std::ranges::any_of(
      std::array{"cudaextension", ".cu\"", ".cu'", ".cu ", ".cu)", ".cu\n", "nvcc",
                 "enable_language(cuda", "cuda_add_library", "cmake_cuda_"},
      [&](std::string_view word) { return contains(text, word); });
}

// The one that maturin is told of, or else those nearest the top.
Strings cargo_manifests(const FileTree& source) {
  if (is_file(source.root / "pyproject.toml")) {
    const Toml file = Toml::read(source.root / "pyproject.toml");
    const Toml* tool = file.find("tool");
    const Toml* maturin = tool != nullptr ? tool->find("maturin") : nullptr;
    const std::string named = maturin != nullptr ? maturin->text("manifest-path") : "";
    if (is_contained(named) && is_file(source.root / named)) return {named};
  }
  std::map<std::ptrdiff_t, Strings> by_depth;
  for (const FileTree::Item& item : source.items) {
    if (!is_named(item.path, {"Cargo.toml"}) || is_aside(item.path)) continue;
    by_depth[std::ranges::count(item.path, '/')].push_back(item.path);
  }
  return by_depth.empty() ? Strings() : by_depth.begin()->second;
}

void inspect_rust(const FileTree& source, SourceInfo& found) {
  const auto builds_rust = [](const std::string& spec) {
    return contains(lower(spec), "maturin") || contains(lower(spec), "rust");
  };
  const bool runs_cargo =
      contains(read_file_if_exists(source.root / "setup.py").value_or(""), "cargo");
  if (!runs_cargo && std::ranges::none_of(found.requirements, builds_rust) &&
      !contains(found.imports, "setuptools_rust")) {
    return;
  }
  found.crates = cargo_manifests(source);
  found.uses_rust = !found.crates.empty();
  const auto is_vendored = [](const FileTree::Item& item) {
    return item.path.ends_with("/.cargo-checksum.json");
  };
  if (std::ranges::any_of(source.items, is_vendored)) found.crates.clear();
}

}  // namespace

CudaUse cuda_use_of(const FileTree& source) {
  bool present = false;
  bool named = false;
  for (const FileTree::Item& item : source.items) {
    if (!item.link.empty() || is_aside(item.path)) continue;
    present |= item.path.ends_with(".cu");
    named = named ||
            (is_build_script(item.path) && names_cuda_build(read_file(source.root / item.path)));
  }
  return !present ? CudaUse::none : named ? CudaUse::compiled : CudaUse::present;
}

SourceInfo inspect_source(const FileTree& source) {
  const bool has_pyproject = is_file(source.root / "pyproject.toml");
  const bool has_script = is_file(source.root / "setup.py");
  if (!has_pyproject && !has_script && !is_file(source.root / "setup.cfg")) {
    throw Error("it has neither `pyproject.toml` nor `setup.py`")
        .hint("give the directory that contains one, or write a recipe for it");
  }
  SourceInfo found{.requirements = {"setuptools"}};
  if (has_pyproject) read_pyproject(source.root / "pyproject.toml", found);
  if (has_script) read_setup_script(source.root / "setup.py", found);
  if (const auto info = read_file_if_exists(source.root / "PKG-INFO")) {
    found.name = WheelMetadata::parse(*info).name;
  } else if (found.name.empty() && is_file(source.root / "setup.cfg")) {
    found.name = stated_name(read_text(source.root / "setup.cfg"), "[metadata]");
  }

  bool native = false;
  bool extension = false;
  for (const FileTree::Item& item : source.items) {
    if (!item.link.empty() || is_aside(item.path)) continue;
    native |= is_native_source(item.path);
    found.has_cuda |= item.path.ends_with(".cu");
    if (!is_build_script(item.path)) continue;
    const std::string script = read_file(source.root / item.path);
    extension |= names_extension(script);
    found.uses_cmake |= !contains(item.path, "/") && item.path != "CMakeLists.txt" &&
                        (contains(lower(script), "cmake") || contains(script, "scikit-build"));
    if (contains(script, kNativeFlag)) {
      found.patches.push_back({item.path, std::string(kNativeFlag), "-march={cpu}"});
    }
  }
  found.compiles = native && extension;
  found.has_cuda &= found.compiles;
  found.uses_cmake &= found.compiles;
  inspect_rust(source, found);
  found.compiles |= found.uses_rust;  // rustc links with the C compiler.
  return found;
}

void keep_build_inputs(FileTree& tree) {
  const auto is_input = [](const FileTree::Item& item) {
    return is_build_script(item.path) || is_native_source(item.path) ||
           item.path.starts_with("requirements/") ||
           is_named(item.path, {"*.h", "*.hpp", "*.cuh", "*.pxd", "requirements*.txt", "*.rs",
                                "Cargo.toml", "Cargo.lock"});
  };
  const bool compiles = std::ranges::any_of(tree.items, is_native_source, &FileTree::Item::path);
  std::vector<FileTree::Item> inputs, others;
  std::ranges::partition_copy(tree.items, std::back_inserter(inputs), std::back_inserter(others),
                              is_input);
  // A file of any other kind counts if one that counts names it: a template, a generator, an
  // include. With nothing to compile, only a list of requirements or a version can matter.
  const auto may_matter = [&](const std::string& path) {
    return !is_named(path, {"__init__.py", "README*", "*.so"}) &&
           (compiles || (is_named(path, {"*.txt", "*.in"}) &&
                         !is_named(path, {"LICEN*", "NOTICE*", "MANIFEST.in"})));
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Path path = inputs[i].path;
    const bool is_script = is_build_script(path.native());
    if (!inputs[i].link.empty() || (!compiles && !is_script)) continue;
    const std::string text = read_file(tree.root / path, UINT32_MAX);
    std::set<std::string> named;
    for (const std::string_view line : split_lines(text)) {
      if (!is_script && !contains(line, "include") && !contains(line, "embed")) continue;
      for (const std::string& word : launch::fields(line, " \t\"'<>(),")) {
        named.insert(Path(word).filename().native());
        // Git may ignore it.
        const std::string beside = (path.parent_path() / word).lexically_normal().native();
        if (!is_script && is_file(tree.root / beside) &&
            !contains(tree.items, beside, &FileTree::Item::path) &&
            !contains(inputs, beside, &FileTree::Item::path))
          inputs.push_back({beside});
      }
    }
    const auto found = std::ranges::stable_partition(others, [&](const FileTree::Item& each) {
      return !named.contains(Path(each.path).filename().native()) || !may_matter(each.path);
    });
    std::ranges::move(found, std::back_inserter(inputs));
    others.erase(found.begin(), found.end());
  }
  std::ranges::sort(inputs, {}, &FileTree::Item::path);
  tree.items = std::move(inputs);
}

}  // namespace envctl::build
