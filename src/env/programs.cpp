// Puts a launcher in the place of each program, so that whoever starts it gets the same set-up.

#include <map>

#include "env/install_plan.hpp"
#include "launch/names.hpp"
#include "launch/words.hpp"

namespace envctl::env {
namespace {

using launch::folder_of;
using launch::name_of;
using launch::Program;

// The interpreter that a script asks for and its option, if it is one of the generation's.
std::optional<std::pair<std::string, std::string>> interpreter_of(const Node& script) {
  std::string line = script.member != nullptr ? script.member->detail : script.bytes;
  const std::string placeholder = fmt::format("{}/bin/", store::kPlaceholderPrefix);
  // pip writes a long `#!` as a second line that both sh and Python can read.
  if (trim(line) == "#!/bin/sh") {
    const std::string text = script.read();
    const std::string_view second = split_once(split_once(text, "\n").second, "\n").first;
    if (second.starts_with("'''exec'") && contains(second, placeholder + "python"))
      line = "#!python";
  }
  std::string_view rest = split_once(line, "\n").first;
  if (rest.starts_with("#!")) rest.remove_prefix(2);
  rest = trim(rest);
  if (rest.starts_with("/usr/bin/env python")) rest = split_once(rest, " ").second;
  const auto [program, option] = split_once(rest, " ");
  const bool is_ours = program.starts_with(placeholder);
  if (name_of(program).starts_with("python") && (is_ours || !contains(program, "/"))) {
    return {{std::string(launch::kPythonLauncher), std::string(trim(option))}};
  }
  // The generation's bin is first on PATH, and the host's stands in if it has none.
  if (is_ours) return {{"/usr/bin/env", std::string(name_of(program))}};
  return std::nullopt;
}

// How to start a file, if it gets a launcher.
std::optional<Program> program_for(const InstallPlan& blueprint, const std::string& path,
                                   const Node& node) {
  if (node.content == Node::Content::data || node.content == Node::Content::library ||
      node.is_verbatim()) {
    return std::nullopt;
  }
  const std::string_view folder = folder_of(path);
  Program program{.name = path,
                  .target = folder == "bin"
                                ? joined(kProgramsFolder, name_of(path))
                                : joined(folder, fmt::format(".{}.real", name_of(path)))};
  if (node.content == Node::Content::script) {
    const auto interpreter = folder == "bin" ? interpreter_of(node) : std::nullopt;
    if (!interpreter) return std::nullopt;
    program.kind = Program::Kind::script;
    std::tie(program.interpreter, program.option) = *interpreter;
    return program;
  }
  // A wheel's other programs are often data, to be copied or sent elsewhere.
  const bool from_conda = node.owner != nullptr && node.owner->source == Source::conda_forge;
  if (!node.executable || (!from_conda && name_of(folder) != "bin")) return std::nullopt;
  if (path == "bin/python" + blueprint.python) program.kind = Program::Kind::python;
  if (node.owner != nullptr) {
    for (const auto& [name, value] : node.owner->layout.program_defaults) {
      program.settings.push_back({name, value});
    }
  }
  return program;
}

}  // namespace

void add_launchers(InstallPlan& blueprint, std::vector<Alias>& aliases) {
  Tree& tree = blueprint.tree;
  std::map<std::string, Program> programs;
  for (const auto& [path, node] : tree.nodes()) {
    if (auto program = program_for(blueprint, path, node)) programs.emplace(path, *program);
  }
  for (const auto& [path, program] : programs) {
    const Node real = tree.take(path);
    tree.add(path, Node::launcher(real.owner));
    tree.add(program.target, real);
    blueprint.config.programs.push_back(program);
  }
  std::erase_if(aliases, [&](const Alias& alias) {
    const auto found = programs.find(alias.target);
    if (found == programs.end()) return false;
    Program program = found->second;
    if (folder_of(alias.path) != folder_of(alias.target)) {
      program = {.kind = Program::Kind::link, .target = alias.target};
    }
    program.name = alias.path;
    tree.add(alias.path, Node::launcher(alias.owner));
    blueprint.config.programs.push_back(std::move(program));
    return true;
  });
  tree.add(std::string(launch::kRunLauncher), Node::launcher(nullptr));
}

}  // namespace envctl::env
