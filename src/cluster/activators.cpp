// Module files and kernels. A launcher sets its program up by itself, so they only point at bin/.

#include "base/error.hpp"
#include "base/json.hpp"
#include "cluster/exports.hpp"

namespace envctl::cluster {
namespace {

// Every ASCII character but the harmless ones as an escape of three digits, which ends by itself.
std::string escaped_string(std::string_view text, fmt::format_string<int> escape) {
  std::string out = "\"";
  for (const char each : text) {
    const int code = static_cast<unsigned char>(each);
    const bool plain = code >= 0x80 || std::isalnum(code) != 0 ||
                       contains(" /._-+,:=@()", std::string_view(&each, 1));
    out += plain ? std::string(1, each) : fmt::format(escape, int{code});
  }
  return out + '"';
}

std::string lua_string(std::string_view text) {
  return escaped_string(text, "\\{:03}");
}

std::string tcl_string(std::string_view text) {
  return escaped_string(text, "\\{:03o}");
}

// A module system passes on what it is given to a shell, and not all of them quote line breaks.
const std::string& path_entry(const Exported& environment) {
  const std::string& path = environment.programs.native();
  if (path.find_first_of(":\n") == std::string::npos) return path;
  throw Error("a module cannot put {:?} on PATH, because it contains a colon or a line break", path)
      .hint("move the environment, or export it through a link to it with `--prefix LINK`");
}

std::string description(const Exported& environment) {
  Strings parts;
  for (const std::string& name : environment.held) {
    if (const auto version = environment.lock.version_of(name))
      parts.push_back(fmt::format("{} {}", name, version->str()));
  }
  return fmt::format("{} ({})", environment.name, fmt::join(parts, ", "));
}

// Jupyter fills in `{prefix}` and the like anywhere in argv, and has no escape for them.
Strings python_command(const Path& python) {
  if (!contains(python.native(), "{")) return {python.native()};
  return {"/bin/sh", "-c",
          fmt::format("exec {} \"$@\"", replace_all(shell_quote(python.native()), "{", "{''")),
          "sh"};
}

}  // namespace

std::string lmod_module(const Exported& environment) {
  return fmt::format(
      "-- Written by `envctl export lmod`.\nwhatis({})\nprepend_path(\"PATH\", {})\n",
      lua_string(description(environment)), lua_string(path_entry(environment)));
}

// Lmod runs a Tcl module by translating it to Lua, and pastes the text of `module-whatis` between
// long brackets, and a path between quotes, as they are. It may also take UTF-8 for Latin-1.
std::string tcl_module(const Exported& environment) {
  constexpr std::string_view kNotForLmod =
      R"(if {[info exists ModuleTool] && $ModuleTool eq "Lmod"} {
  error "Lmod cannot take this path from Tcl; use the module of envctl export lmod"
}
)";
  const auto trips_lmod = [](unsigned char each) {
    return each < ' ' || each > '~' || each == '"' || each == '\\';
  };
  const std::string& path = path_entry(environment);
  return fmt::format(
      "#%Module1.0\n# Written by `envctl export tcl`.\n"
      "module-whatis {}\n{}prepend-path PATH {}\n",
      tcl_string(replace_all(description(environment), "]=", "] =")),
      std::ranges::any_of(path, trips_lmod) ? kNotForLmod : "", tcl_string(path));
}

std::string jupyter_kernel(const Exported& environment) {
  Json argv = python_command(environment.programs / "python");
  if (Json::parse(format_json(argv)) != argv) {
    throw Error("JSON cannot store the path {:?}, which is not UTF-8",
                environment.programs.native())
        .hint("move the environment, or export it through a link to it with `--prefix LINK`");
  }
  for (const char* word : {"-m", "ipykernel_launcher", "-f", "{connection_file}"})
    argv.push_back(word);
  return format_json(
      {{"argv", argv}, {"display_name", description(environment)}, {"language", "python"}});
}

}  // namespace envctl::cluster
