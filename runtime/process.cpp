#include "process.hpp"

#include "launch/names.hpp"
#include "launch/system.hpp"

namespace envctl::runtime {

using namespace launch;

Process::Process(long* stack) {
  auto* const* next = reinterpret_cast<char**>(stack + 1);
  for (; *next != nullptr; ++next) arguments.emplace_back(*next);
  if (arguments.empty()) arguments.emplace_back();
  variables = Environment(++next);
  auxiliary = reinterpret_cast<const Elf64_auxv_t*>(next + variables.entries().size() + 1);
}

std::string Process::invoked_path() const {
  for (const Elf64_auxv_t* entry = auxiliary; entry->a_type != AT_NULL; ++entry) {
    if (entry->a_type == AT_EXECFN) return reinterpret_cast<const char*>(entry->a_un.a_val);
  }
  return arguments[0];
}

std::string Process::own_path() const {
  if (const auto path = sys::read_link("/proc/self/exe")) return *path;
  // A bare chroot may have no /proc.
  const std::string invoked = invoked_path();
  std::string path = invoked.starts_with('/') ? "" : sys::current_folder();
  if (path == "/") path.clear();
  for (const std::string& part : fields(invoked, "/")) {
    if (part == "..") path.resize(folder_of(path).size());
    if (part != "." && part != "..") path += "/" + part;
  }
  return path;
}

void exit_with(int status) {
  while (true) sys::call(SYS_exit_group, status);
}

void print_aside(std::string_view text) {
  sys::call(SYS_write, 2, text.data(), text.size());
}

void fail(std::initializer_list<std::string_view> message, std::string_view hint, int status) {
  print_aside(concat({"error: ", concat(message), "\nhint: ", hint, "\n"}));
  exit_with(status);
}

std::vector<const char*> pointers_to(const Words& words) {
  std::vector<const char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].c_str();
  return pointers;
}

int execute(const std::string& path, const Words& arguments, const Environment& variables) {
  return static_cast<int>(-sys::call(SYS_execve, path.c_str(), pointers_to(arguments).data(),
                                     pointers_to(variables.entries()).data()));
}

Environment hide_from_loader(Environment variables, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (!variables.has(name)) continue;
    variables.set(concat({kHiddenPrefix, name}), variables.get(name));
    variables.unset(name);
  }
  return variables;
}

std::string current_generation(const std::string& prefix) {
  const Words lines =
      fields(sys::read_file(concat({prefix, "/", kCurrentFile})).value_or(""), "\n");
  return lines.size() == 1 && is_generation_name(lines[0]) ? lines[0] : "";
}

}  // namespace envctl::runtime
