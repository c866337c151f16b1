#include "load.hpp"

#include <sys/prctl.h>

#include <array>
#include <cerrno>

#include "enter.hpp"
#include "launch/binary.hpp"
#include "launch/relocations.hpp"
#include "launch/startup.hpp"

namespace envctl::runtime {
namespace {

using namespace launch;

// The loader splits its path at colons before it fills in $ORIGIN, so that form survives any
// prefix.
std::string library_path_argument(const Plan& plan, const std::string& root) {
  Words entries;
  for (const std::string& folder : plan.library_path) {
    if (!is_under(folder, root)) {
      entries.push_back(folder);
    } else if (is_under(plan.program, root)) {
      entries.push_back("$ORIGIN/" + relative_path(folder_of(plan.program), folder));
    } else if (plan.alias.find_first_of(":;") == std::string::npos) {
      entries.push_back(plan.alias + folder.substr(root.size()));
    } else {
      fail({"the dynamic loader cannot search `", root, "`"},
           "set TMPDIR to a directory that you can write, or use a path with no `:` or `;`");
    }
  }
  return join(entries, ":");
}

// The loader ignores its variables for such a program.
bool is_privileged(const std::string& program) {
  const auto facts = sys::status(program);
  return (facts && (facts->st_mode & (S_ISUID | S_ISGID)) != 0) ||
         sys::call(SYS_getxattr, program.c_str(), "security.capability", nullptr, 0) > 0;
}

// The start-up library, which is among the preloads, undoes all of this; see startup.cpp.
[[noreturn]] void execute_python(const Plan& plan, const std::string& root, Words preload,
                                 Words arguments) {
  Environment variables = hide_from_loader(plan.variables, {"LD_LIBRARY_PATH", "LD_PRELOAD"});
  if (const std::string users = plan.variables.get("LD_PRELOAD"); !users.empty())
    preload.insert(preload.begin(), users);
  variables.set_list("LD_PRELOAD", preload);
  // $ORIGIN needs /proc here, which a bare chroot may lack.
  variables.set("LD_LIBRARY_PATH", plan.alias == root ? join(plan.library_path, ":")
                                                      : library_path_argument(plan, root));
  std::array<char, 16> name{};
  sys::call(SYS_prctl, PR_GET_NAME, name.data());
  variables.set(kProcessNameVariable, name.data());
  arguments.emplace_back();
  hand_over(plan.program, arguments, variables);
}

Words loader_options(const Plan& plan, const std::string& root, const Config& config,
                     const Words& preload) {
  Words options{"--library-path", library_path_argument(plan, root)};
  if (!preload.empty()) options.insert(options.end(), {"--preload", join(preload, ":")});
  // Spares a failed open in three sub-folders of every folder that is searched.
  if (plan.mask_hwcaps) options.insert(options.end(), {"--glibc-hwcaps-mask", ""});
  // Spares several for each library that these need.
  Words moved;
  for (const std::string& path : config.moved_libraries) moved.push_back(resolve(root, path));
  if (!moved.empty()) options.insert(options.end(), {"--inhibit-rpath", join(moved, ":")});
  return options;
}

}  // namespace

void hand_over(const std::string& path, const Words& arguments, const Environment& variables) {
  const int cause = execute(path, arguments, variables);
  fail({"cannot start `", path, "` (errno ", decimal(cause), ")"}, kRepair,
       cause == ENOENT ? kNotFound : kCannotExecute);
}

std::string preload_in(const std::string& alias, std::string_view file) {
  const std::string path = resolve(alias, file);
  return alias.find_first_of(" :;$") == std::string::npos && Binary(path) ? path : "";
}

void load(const Process& process, const Start& start, const Config& config, const Program& program,
          Words arguments) {
  Plan plan = make_plan(start, config, &program);
  if (!plan.refusal.empty()) fail({plan.refusal}, plan.hint);
  Words preload = plan.preload;
  const auto add_preload = [&](std::string_view file) {
    const std::string path = preload_in(plan.alias, file);
    if (!path.empty()) preload.push_back(path);
    return !path.empty();
  };
  add_preload(kRelocatorFile);
  if (program.kind == Program::Kind::python) {
    if (!plan.loader.empty() && add_preload(kStartupLibrary) && !plan.private_glibc &&
        !is_privileged(plan.program)) {
      execute_python(plan, start.root, preload, arguments);
    }
    arguments.insert(arguments.begin() + 1, kPythonOption);
    if (std::string other = name_for_profilers(plan.program); Binary(other)) plan.program = other;
  }
  if (plan.loader.empty()) hand_over(plan.program, arguments, plan.variables);

  enter_loader(plan, loader_options(plan, start.root, config, preload), arguments,
               process.auxiliary);
  fail({"cannot map the dynamic loader `", plan.loader, "`"},
       "check that it exists, on a file system that allows programs");
}

}  // namespace envctl::runtime
