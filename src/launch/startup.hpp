// What the launcher tells the start-up library, which it preloads into Python; see
// runtime/startup.cpp.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "launch/words.hpp"

namespace envctl::launch {

inline constexpr std::string_view kStartupLibrary = "envctl/startup.so";

/// Set when the real Python was executed. Its value is the name that `ps` is to show. The last
/// argument is then an empty one, which makes room for `kPythonOption`.
inline constexpr std::string_view kProcessNameVariable = "ENVCTL_PROCESS_NAME";
/// PYTHONNOUSERSITE would also hide ~/.local from the host's Python programs.
inline constexpr const char* kPythonOption = "-s";

/// Further entries of the auxiliary vector when Python was mapped into the launcher's process:
/// the address of the launcher's DT_DEBUG value, and that of Python's path.
inline constexpr uint64_t kAuxDebugSlot = 0x656e7601;
inline constexpr uint64_t kAuxProgramPath = 0x656e7602;

/// A second name of the interpreter's file. Where /proc/PID/exe is not Python, py-spy looks for a
/// mapped file with such a name.
inline std::string name_for_profilers(std::string_view python) {
  return concat({folder_of(python), "/lib", name_of(python), ".so.exe"});
}

}  // namespace envctl::launch
