#include "env/users.hpp"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "launch/names.hpp"
#include "launch/node.hpp"
#include "launch/system.hpp"

namespace envctl::env {
namespace {

// The numbers on the line of a /proc file that starts with this label.
std::vector<uint64_t> numbers_after(std::string_view text, std::string_view label) {
  std::vector<uint64_t> numbers;
  const std::string_view line =
      split_once(split_once(text, fmt::format("\n{}", label)).second, "\n").first;
  for (const std::string_view word : split_words(line))
    numbers.push_back(parse_number(word).value_or(0));
  return numbers;
}

// The paths in a process's arguments and variables that may lead into a generation, resolved.
void add_named_places(std::vector<Path>& places, std::string words, const Path& working_folder) {
  std::ranges::replace_if(words, [](char each) { return each == ':' || each == '='; }, '\0');
  for (const std::string_view word : split(words, '\0')) {
    if (!glob_match("**/g*/**", word)) continue;
    boost::system::error_code gone;
    Path real = fs::canonical(std::string(word), working_folder, gone);
    if (!gone) places.push_back(std::move(real));
  }
}

void add_open_files(std::vector<Path>& places, const Path& folder) {
  boost::system::error_code ended;
  for (fs::directory_iterator each(folder, ended), end; !ended && each != end;
       each.increment(ended)) {
    if (auto file = launch::sys::read_link(each->path().native())) places.emplace_back(*file);
  }
}

}  // namespace

std::optional<ProcessTable::Process> ProcessTable::read_process(const Path& folder,
                                                                std::time_t boot) {
  const std::string status = read_if_readable(folder / "status");
  const std::string stat = read_if_readable(folder / "stat");
  const auto fields = split_words(std::string_view(stat).substr(stat.rfind(')') + 1));
  const auto users = numbers_after(status, "Uid:");
  if (users.empty() || fields.size() < 20 || fields[0] == "Z") return std::nullopt;

  const uint64_t ticks = parse_number(fields[19]).value_or(0);
  const std::string name(trim(split_once(split_once(status, ":").second, "\n").first));
  Process process{.label = fmt::format("process {} ({})", folder.filename(), name),
                  .name = name,
                  .user = users[0],
                  .started = boot + static_cast<std::time_t>(ticks / ::sysconf(_SC_CLK_TCK))};
  // A shell, a script or a base's Python has only the variable.
  for (const char* link : {"exe", "cwd"}) {
    if (auto target = launch::sys::read_link((folder / link).native()))
      process.places.emplace_back(*target);
  }
  process.is_opaque = process.places.empty();
  process.words =
      read_if_readable(folder / "cmdline") + '\0' + read_if_readable(folder / "environ");
  if (!process.is_opaque) {
    add_named_places(process.places, process.words, Path(process.places.back()));
    add_open_files(process.places, folder / "fd");
  }
  const std::string mark = fmt::format("{}{}=", '\0', launch::kGenerationVariable);
  const std::string named(split_once(split_once(process.words, mark).second, {"\0", 1}).first);
  boost::system::error_code gone;
  if (!named.empty()) process.places.push_back(fs::canonical(named, gone));
  return process;
}

ProcessTable::ProcessTable() {
  const auto boot = numbers_after(read_if_readable("/proc/stat"), "btime");
  for (const std::string& name : list_folder("/proc")) {
    if (parse_number(name).value_or(::getpid()) == static_cast<uint64_t>(::getpid())) continue;
    auto process = read_process(
        "/proc/" + name, boot.empty() ? std::time(nullptr) : static_cast<std::time_t>(boot[0]));
    if (process) processes_.push_back(*std::move(process));
  }
  // A person's process is a likelier user than a daemon's, and so is the one to name.
  std::ranges::stable_sort(processes_, std::greater(), &Process::user);
}

std::optional<ProcessTable::Use> ProcessTable::use_of(const Path& generation,
                                                      std::time_t made) const {
  const Path real = fs::canonical(generation);
  for (const Process& each : processes_) {
    const auto is_inside = [&](const Path& place) { return is_within(place, real); };
    if (std::ranges::any_of(each.places, is_inside) || contains(each.words, real.native() + "/")) {
      return Use{each.label + " runs in it"};
    }
  }
  // The file server's clock may be ahead of this node's.
  constexpr std::time_t kSlack = 60;
  for (const Process& each : processes_) {
    if (!each.is_opaque) continue;
    // Our own sshd is always there. Only its name tells it from a job.
    const bool may_use = each.user == ::geteuid()
                             ? is_file(real / "bin" / each.name)
                             : is_file(launch::visitors_mark(real.native(), each.user));
    if (may_use && each.started + kSlack >= made) {
      return Use{fmt::format("{} of user {} may run in it", each.label, each.user), false};
    }
  }
  const std::string marks = Path(launch::visitors_mark(real.native(), 0)).filename().native();
  const auto is_mark = [&](const std::string& name) {
    return name.starts_with(marks.substr(0, marks.size() - 1)) &&
           !name.ends_with(fmt::format("-{}", ::geteuid()));
  };
  if (read_if_readable("/proc/1/status").empty() &&
      std::ranges::any_of(list_folder("/tmp"), is_mark)) {
    return Use{"other users may run in it, and this node hides their processes", false};
  }
  return std::nullopt;
}

}  // namespace envctl::env
