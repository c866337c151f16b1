// Puts a launcher in the place of each program, so that whoever starts it gets the same set-up.

#include <map>
#include <set>

#include "env/install_plan.hpp"
#include "launch/names.hpp"
#include "launch/startup.hpp"
#include "launch/words.hpp"

namespace envctl::env {
namespace {

using launch::folder_of;
using launch::name_of;
using launch::Program;

// What a script's `#!` line asks for.
struct Shebang {
  // An absolute path, or a name to look up.
  std::string program;
  std::string options;
  // Whether the kernel could not start it: it names the placeholder prefix, or is a wheel's.
  bool is_dead = false;

  bool is_python() const { return program.starts_with("python"); }
};

Shebang shebang_of(const Node& script) {
  const std::string line = script.member != nullptr ? script.member->detail : script.bytes;
  const std::string placeholder = fmt::format("{}/", store::kPlaceholderPrefix);
  // pip writes a long `#!` as a second line that both sh and Python can read.
  if (trim(line) == "#!/bin/sh") {
    const std::string text = script.read();
    const std::string_view second = split_once(split_once(text, "\n").second, "\n").first;
    if (second.starts_with("'''exec'") && contains(second, placeholder + "bin/python")) {
      return {.program = "python", .is_dead = true};
    }
  }
  std::string_view rest = split_once(line, "\n").first;
  if (rest.starts_with("#!")) rest.remove_prefix(2);
  const std::vector<std::string_view> all = split_words(rest);
  std::span<const std::string_view> words(all);
  if (words.empty()) return {.program = "/bin/sh"};
  const bool is_dead = contains(rest, placeholder) || !words[0].starts_with('/');
  if (name_of(words[0]) == "env") {
    const auto command = words.subspan(words.size() > 1 && words[1] == "-S" ? 2 : 1);
    if (!command.empty() && !command[0].starts_with('-') && !contains(command[0], "=")) {
      words = command;
    }
  }
  const std::string_view program = words[0].starts_with(placeholder) ? name_of(words[0]) : words[0];
  return {std::string(program), fmt::format("{}", fmt::join(words.subspan(1), " ")), is_dead};
}

bool is_among_programs(std::string_view path) {
  const auto folders = split(folder_of(path), '/');
  return contains(folders, "bin") || contains(folders, "sbin") || contains(folders, "libexec");
}

bool is_from_conda(const Node& node) {
  return node.owner != nullptr && node.owner->source() == Source::conda_forge;
}

// Where the real file goes, to make way for its launcher.
std::string hidden_path(std::string_view path) {
  if (folder_of(path) == "bin") return joined(kProgramsFolder, name_of(path));
  return joined(folder_of(path), fmt::format(".{}{}", name_of(path), launch::kHiddenEnding));
}

class Launchers {
 public:
  Launchers(InstallPlan& plan, const std::vector<Alias>& aliases) : plan_(plan), tree_(plan.tree) {
    for (const auto& [path, node] : tree_.nodes()) {
      if (auto program = native_program(path, node)) programs_.emplace(path, *program);
    }
    for (const auto& [path, program] : programs_) natives_.insert(path);
    for (const Alias& alias : aliases) {
      if (programs_.contains(alias.target)) natives_.insert(alias.path);
    }
    for (const auto& [path, node] : tree_.nodes()) {
      if (auto program = script_program(path, node)) programs_.emplace(path, *program);
    }
  }

  void replace_programs() {
    for (const auto& [path, program] : programs_) {
      const Node real = tree_.take(path);
      tree_.add(program.target, real);
      if (program.kind == Program::Kind::python && !plan_.config.glibc_folder.empty())
        tree_.add(launch::name_for_profilers(program.target), real);
      add(program, real.owner);
    }
  }

  // False if the alias needs no launcher.
  bool add_alias(const Alias& alias) {
    const bool is_beside = folder_of(alias.path) == folder_of(alias.target);
    Program program{.kind = Program::Kind::link, .target = alias.target};
    if (const auto found = programs_.find(alias.target); found != programs_.end()) {
      if (is_beside) program = found->second;
    } else {
      // A script finds its files from its real path, which a hard link would lose.
      const Node& script = *tree_.find(alias.target);
      if (is_beside || !is_script(script) || !script.executable || !is_among_programs(alias.path)) {
        return false;
      }
      program = start_by(shebang_of(script), alias.target);
    }
    program.name = alias.path;
    add(program, alias.owner);
    return true;
  }

 private:
  static bool is_script(const Node& node) {
    return node.content == Node::Content::script && !node.is_verbatim();
  }

  void add(const Program& program, const Record* owner) {
    tree_.add(program.name, Node::launcher(owner));
    plan_.config.programs.push_back(program);
  }

  std::optional<Program> native_program(const std::string& path, const Node& node) const {
    if (node.content != Node::Content::program || !node.executable || node.is_verbatim()) {
      return std::nullopt;
    }
    // A wheel's other programs are often data, to be copied or sent elsewhere.
    if (!is_from_conda(node) && name_of(folder_of(path)) != "bin") return std::nullopt;
    Program program{.name = path, .target = hidden_path(path)};
    if (path == "bin/python" + plan_.python) program.kind = Program::Kind::python;
    if (node.owner != nullptr) {
      for (const auto& [name, value] : node.owner->layout.program_defaults) {
        program.settings.push_back({name, value});
      }
    }
    return program;
  }

  // Only a script that cannot run as it is gets a launcher, which no host program can read as one.
  std::optional<Program> script_program(const std::string& path, const Node& node) const {
    if (!is_script(node) || name_of(path).starts_with('.')) return std::nullopt;
    const bool in_bin = folder_of(path) == "bin";
    if (!in_bin && (!node.executable || !plan_.is_prefixed_text(node) ||
                    launch::is_under(path, plan_.standard_library()))) {
      return std::nullopt;
    }
    const Shebang shebang = shebang_of(node);
    Program program = start_by(shebang, hidden_path(path));
    program.name = path;
    if (in_bin && shebang.is_python()) return program;
    static const Strings kSourced{"*.sh", "*.bash", "*.csh", "*.zsh", "*.fish", "activate*"};
    const bool is_command =
        node.executable && is_among_programs(path) && !glob_match_any(kSourced, name_of(path));
    if (!shebang.is_dead && !(is_command && plan_.is_prefixed_text(node))) return std::nullopt;
    return program;
  }

  Program start_by(const Shebang& shebang, const std::string& script) const {
    std::string interpreter = shebang.program;
    if (shebang.is_python() && !plan_.python.empty()) {
      interpreter = launch::kPythonLauncher;
    } else if (natives_.contains("bin/" + interpreter)) {
      interpreter = "bin/" + interpreter;
    }
    return {.kind = Program::Kind::script,
            .target = script,
            .interpreter = interpreter,
            .option = shebang.options};
  }

  InstallPlan& plan_;
  Tree& tree_;
  std::map<std::string, Program> programs_;
  std::set<std::string> natives_;
};

}  // namespace

void add_launchers(InstallPlan& plan, std::vector<Alias>& aliases) {
  Launchers launchers(plan, aliases);
  launchers.replace_programs();
  std::erase_if(aliases, [&](const Alias& alias) { return launchers.add_alias(alias); });
  plan.tree.add(std::string(launch::kRunLauncher), Node::launcher(nullptr));
}

}  // namespace envctl::env
