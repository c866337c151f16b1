// The start-up library. Debuggers and profilers read /proc/PID/exe, so the launcher executes the
// real Python where it can. The search path must then come in LD_LIBRARY_PATH and LD_PRELOAD. The
// dynamic loader reads those once, and this library, whose constructor runs first, gives the user's
// own values back before any child can inherit ours.
//
// Under the private glibc the launcher stays the process's program. This library then shows gdb,
// through the launcher's DT_DEBUG, what is loaded.
//
// The C library is not ready when it runs, so it uses none.

#include "launch/startup.hpp"

#include <link.h>
#include <sys/prctl.h>

#include "launch/names.hpp"
#include "launch/system.hpp"

#pragma weak _r_debug

namespace {

using namespace envctl::launch;

// What follows `start` in the text; null if the text starts otherwise.
char* after(char* text, std::string_view start) {
  for (const char each : start) {
    if (*text++ != each) return nullptr;
  }
  return text;
}

char* value_of(char* entry, std::string_view name) {
  char* rest = after(entry, name);
  return rest != nullptr ? after(rest, "=") : nullptr;
}

// /proc/PID/environ shows these bytes, whatever the list points to.
void wipe(volatile char* text, const char* end = nullptr) {
  for (; text != end && *text != '\0'; ++text) *text = '\0';
}

void restore_variables(char** variables) {
  char** kept = variables;
  for (; *variables != nullptr; ++variables) {
    char* entry = *variables;
    if (char* users = after(entry, kHiddenPrefix)) {
      wipe(entry, users);
      *kept++ = users;
    } else if (value_of(entry, "LD_LIBRARY_PATH") != nullptr ||
               value_of(entry, "LD_PRELOAD") != nullptr ||
               value_of(entry, kProcessNameVariable) != nullptr) {
      wipe(entry);
    } else {
      *kept++ = entry;
    }
  }
  *kept = nullptr;
}

// Only the pointers move, so `ps` and `pkill -f` see the command line without our option.
void insert_option(int count, char* volatile* arguments) {
  for (int at = count - 1; at > 1; --at) arguments[at] = arguments[at - 1];
  arguments[1] = const_cast<char*>(kPythonOption);
}

// glibc's `r_debug_extended`, which older headers lack.
struct Namespace {
  r_debug list;
  Namespace* next;
};

// gdb takes a list's first entry for the process's program, and passes over it. So Python is shown
// again as a library, in a namespace of its own, which leaves the loader's list untouched.
void show_to_debuggers(Namespace** slot, char* path) {
  static link_map python;
  static Namespace second, first;
  python.l_addr = _r_debug.r_map->l_addr;
  python.l_ld = _r_debug.r_map->l_ld;
  python.l_name = path;
  for (Namespace* each : {&first, &second}) {
    each->list.r_version = 2;
    each->list.r_map = each == &first ? _r_debug.r_map : &python;
    each->list.r_brk = _r_debug.r_brk;
    each->list.r_ldbase = _r_debug.r_ldbase;
  }
  first.next = &second;
  *slot = &first;
}

[[gnu::constructor]] void start(int count, char** arguments, char** variables) {
  char** end = variables;
  for (; *end != nullptr; ++end) {
    const char* name = value_of(*end, kProcessNameVariable);
    if (name == nullptr) continue;
    sys::call(SYS_prctl, PR_SET_NAME, name);
    insert_option(count, arguments);
    return restore_variables(variables);
  }
  uint64_t slot = 0, path = 0;
  for (const auto* entry = reinterpret_cast<Elf64_auxv_t*>(end + 1); entry->a_type != AT_NULL;
       ++entry) {
    if (entry->a_type == kAuxDebugSlot) slot = entry->a_un.a_val;
    if (entry->a_type == kAuxProgramPath) path = entry->a_un.a_val;
  }
  if (slot != 0 && &_r_debug != nullptr)
    show_to_debuggers(reinterpret_cast<Namespace**>(slot), reinterpret_cast<char*>(path));
}

}  // namespace
