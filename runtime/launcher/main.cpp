// The launcher. One file is hard-linked under the name of every program, and what it starts
// follows from where it lies:
//
//   GENERATION/…/NAME       what the generation's loader config lists under that path
//   GENERATION/envctl/run   any command, with the generation's variables
//   PREFIX/bin/NAME         bin/NAME of the live generation
//   VENV/bin/python         the Python that the venv was made from (`venv --copies`)
//
// The search path and the preloads are for that program alone, so `ssh`, `git` and `srun` inherit
// nothing; see load.cpp.

#include <algorithm>
#include <cerrno>

#include "launch/binary.hpp"
#include "launch/node.hpp"
#include "launch/plan.hpp"
#include "launch/relocations.hpp"
#include "launch/system.hpp"
#include "load.hpp"
#include "process.hpp"
#include "read_ahead.hpp"

namespace envctl::runtime {
namespace {

using namespace launch;

// The path that the user started, before any launcher handed over to another.
std::string path_as_given(const Process& process) {
  return has(process.arguments[0], "/") ? process.arguments[0] : process.invoked_path();
}

std::string venv_config_for(std::string_view program) {
  return concat({folder_of(program), "/../pyvenv.cfg"});
}

// Python takes its argv[0] as sys.executable, and looks beside that for a venv.
std::string python_identity(const Process& process, const std::string& launcher) {
  std::string given = path_as_given(process);
  if (given == launcher || !has(given, "/") || !sys::exists(venv_config_for(given)))
    return launcher;
  return given;
}

// Empty if there is no such program.
std::string find_on_path(const std::string& name, const Environment& variables) {
  if (has(name, "/")) return name;
  for (const std::string& folder : fields(variables.get("PATH"), ":")) {
    std::string path = concat({folder, "/", name});
    const auto facts = sys::status(path);
    if (facts && S_ISREG(facts->st_mode) && (facts->st_mode & 0111) != 0) return path;
  }
  return "";
}

// The relocator serves a script under its launcher's path, so one that made way for the launcher
// can still have that as `$0`. Python would put bin/ on its module path, and `env` would pass the
// path to a program that has no relocator.
bool keeps_its_name(const Program& script) {
  if (name_of(script.interpreter) == "env") return false;
  if (folder_of(script.target) == kProgramsFolder) return script.interpreter != kPythonLauncher;
  return script.target.ends_with(kHiddenEnding);
}

// A plain script has no launcher to give it the generation's variables.
[[noreturn]] void start_live(const std::string& generation, std::string_view name, Words arguments,
                             const Environment& variables) {
  const std::string path = concat({generation, "/bin/", name});
  if (const Binary program(path); program || !program.file()) hand_over(path, arguments, variables);
  const std::string run = concat({generation, "/", kRunLauncher});
  arguments[0] = path;
  arguments.insert(arguments.begin(), run);
  hand_over(run, arguments, variables);
}

class Generation {
 public:
  Generation(const Process& process, const std::string& root) : process_(process) {
    ParsedConfig parsed = read_config(root);
    if (!parsed.error.empty()) fail({parsed.error}, kRepair);
    config_ = std::move(parsed.config);
    mark_visit(root);
    start_ = Start::here(root, config_, process.variables);
  }

  [[noreturn]] void start_program(std::string_view name) const {
    const Program* program = &find(name);
    Words arguments = process_.arguments;
    if (program->kind == Program::Kind::link) {
      const std::string target = path_of(program->target);
      arguments[0] = concat({folder_of(target), "/", name_of(name)});
      hand_over(target, arguments, process_.variables);
    }
    if (program->kind == Program::Kind::script) {
      const std::string& interpreter = program->interpreter;
      if (interpreter.starts_with('/') || !has(interpreter, "/")) start_on_host(*program);
      const std::string alias = plain_alias(start_.root, start_.scratch);
      arguments =
          script_line(*program, path_of(interpreter), !preload_in(alias, kRelocatorFile).empty());
      program = &find(interpreter);
      if (program->kind == Program::Kind::link) {
        hand_over(arguments[0], arguments, process_.variables);
      }
    } else if (program->kind == Program::Kind::python) {
      arguments[0] = python_identity(process_, path_of(name));
    } else if (folder_of(arguments[0]) != folder_of(path_of(name))) {
      // Compilers find their parts from it. A link's own name stays, since git acts by it.
      arguments[0] = path_of(name);
    }
    load(process_, start_, config_, *program, arguments);
  }

  // As execvp does, but the generation's bin comes first even if PATH cannot hold it.
  [[noreturn]] void start_command(const Words& command) const {
    if (command.empty()) fail({"no command was given"}, "see `envctl run --help`", 2);
    const Plan plan = make_plan(start_, config_, nullptr);
    const std::string& name = command[0];
    Words folders = fields(plan.variables.get("PATH"), ":");
    if (has(plan.alias, ":")) folders.insert(folders.begin(), path_of("bin"));
    if (has(name, "/")) folders = {""};
    bool refused = false;
    for (const std::string& folder : folders) {
      const std::string path = folder.empty() ? name : concat({folder, "/", name});
      const int cause = execute(path, command, plan.variables);
      if (cause == ENOEXEC) {
        Words script = command;
        script[0] = path;
        script.insert(script.begin(), "sh");
        execute("/bin/sh", script, plan.variables);
      }
      refused |= cause != ENOENT && cause != ENOTDIR && sys::exists(path);
    }
    if (refused) {
      fail({"cannot run `", name, "`"}, "make it executable, or name its interpreter first",
           kCannotExecute);
    }
    fail({"cannot find `", name, has(name, "/") ? "`" : "` in the environment or on PATH"},
         "check the name, or add its package with `envctl add`; a script needs `python` before it",
         kNotFound);
  }

 private:
  std::string path_of(std::string_view name) const { return resolve(start_.root, name); }

  const Program& find(std::string_view name) const {
    const Program* program = config_.find_program(name);
    if (program == nullptr) {
      fail({"`", path_of(name), "` is no program of its environment"},
           "link to a launcher with `ln -s` rather than copy or rename it");
    }
    return *program;
  }

  Words script_line(const Program& script, const std::string& interpreter, bool relocated) const {
    Words line = fields(script.option, " \t");
    line.insert(line.begin(), interpreter);
    line.push_back(path_of(relocated && keeps_its_name(script) ? script.name : script.target));
    line.insert(line.end(), process_.arguments.begin() + 1, process_.arguments.end());
    return line;
  }

  // The host's interpreter keeps the host's loader and libraries, so the relocator has to come by
  // LD_PRELOAD. It takes itself out of that again before the interpreter starts.
  [[noreturn]] void start_on_host(const Program& script) const {
    Plan plan = make_plan(start_, config_, nullptr);
    const std::string interpreter = find_on_path(script.interpreter, plan.variables);
    if (!sys::exists(interpreter)) {
      fail({"`", path_of(script.name), "` needs `", script.interpreter, "`, which is missing"},
           "add the package that has it with `envctl add`", kNotFound);
    }
    const std::string relocator = preload_in(plan.alias, kRelocatorFile);
    const bool relocated = !relocator.empty() && has(Binary(interpreter).interpreter(), "ld-linux");
    if (relocated) {
      const std::string given = plan.variables.get("LD_PRELOAD");
      plan.variables.set("LD_PRELOAD", concat({given, given.empty() ? "" : ":", relocator}));
    }
    hand_over(interpreter, script_line(script, interpreter, relocated), plan.variables);
  }

  const Process& process_;
  Start start_;
  Config config_;
};

// The folder of the Python that a venv was made from; empty if `program` is not in a venv.
std::string venv_home(const std::string& program) {
  constexpr std::string_view kKey = "home = ";
  for (const auto& line : fields(sys::read_file(venv_config_for(program)).value_or(""), "\n")) {
    if (line.starts_with(kKey)) return line.substr(kKey.size());
  }
  return "";
}

}  // namespace

void start(const Process& process) {
  if (process.arguments[0] == kReadAheadName && process.arguments.size() == 3)
    read_ahead(process.arguments[1], process.arguments[2], process.variables);
  const std::string self = process.own_path();
  Words arguments = process.arguments;
  arguments[0] = path_as_given(process);
  const std::string above(folder_of(folder_of(self)));
  for (std::string root = above;; root.resize(folder_of(root).size())) {
    if (sys::exists(concat({root, "/", kConfigFile}))) {
      const Generation generation(process, root);
      const std::string name = self.substr(root.size() + 1);
      if (name != kRunLauncher) generation.start_program(name);
      generation.start_command(Words(arguments.begin() + 1, arguments.end()));
    }
    if (root == above && name_of(folder_of(self)) == "bin") {
      if (const std::string live = current_generation(root); !live.empty()) {
        start_live(concat({root, "/", live}), name_of(self), arguments, process.variables);
      }
      if (const std::string home = venv_home(self); !home.empty() && home != folder_of(self)) {
        hand_over(home + "/python", arguments, process.variables);
      }
    }
    if (root.empty()) break;
  }
  fail({"`", self, "` is not in an environment"},
       "move or copy the environment as a whole, or run `envctl create` again");
}

}  // namespace envctl::runtime
