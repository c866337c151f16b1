#include "host/python.hpp"

#include <mutex>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/process.hpp"

namespace envctl::host {
namespace {

// Run with -S, so that `site` can be disarmed before it sets the path up. Its own imports come
// from the standard library even if PYTHONPATH or the current folder has modules of those names.
// A .pth line that calls `addsitedir`, which is how one installation is laid over another, is read
// for its folder but not run.
// The answer is a row of NUL-terminated `key=value` fields, after whatever a wrapper printed.
constexpr const char* kPythonProbe = R"(
import sys
if sys.version_info < (3, 6): sys.exit("Python 3.6 or newer is needed")
path = sys.path[1:] if sys.path[:1] == [""] else sys.path[:]
sys.path[:] = reversed(path)
import _imp, os, site
sys.path[:] = path
def add_named_sites(line, *_):
    for value in compile(line, "", "exec").co_consts if "addsitedir" in line else ():
        if isinstance(value, (str, bytes)) and os.path.isabs(value):
            site.addsitedir(os.fsdecode(value))
site.exec = add_named_sites
site.execsitecustomize = site.execusercustomize = lambda *_: None
site.main()
path = sys.path[:]
sys.path[:] = [os.path.dirname(os.__file__)] + path
import sysconfig
sites = [os.path.abspath(folder) for folder in site.getsitepackages()]
fields = [
    ("version", "%d.%d.%d" % sys.version_info[:3]),
    ("executable", sys.executable),
    ("prefix", sys.prefix),
    ("base-executable", getattr(sys, "_base_executable", sys.executable)),
    ("base-prefix", sys.base_prefix),
    ("user-site", site.USER_SITE if site.ENABLE_USER_SITE and site.USER_SITE in path else ""),
    ("suffix", _imp.extension_suffixes()[0]),
    ("include", sysconfig.get_path("include")),
]
fields += [("site" if folder in sites else "path", folder) for folder in path]
sys.stdout.buffer.write(os.fsencode("\0" + "".join("%s=%s\0" % field for field in fields)))
)";

Python parse_probe_answer(std::string_view answer) {
  Python python;
  for (const std::string_view field : split(split_once(answer, {"\0", 1}).second, '\0')) {
    const auto [key, text] = split_once(field, "=");
    const std::string value(text);
    if (key == "version") python.version = Version::parse(value);
    if (key == "executable") python.executable = value;
    if (key == "prefix") python.prefix = value;
    if (key == "base-executable") python.base_executable = value;
    if (key == "base-prefix") python.base_prefix = value;
    if (key == "user-site") python.user_site = value;
    if (key == "suffix") python.extension_suffix = value;
    if (key == "include") python.include = value;
    if (key == "site") python.sites.emplace_back(value);
    if (key == "site" || key == "path") python.path.emplace_back(value);
  }
  return python;
}

}  // namespace

Python probe_python(const Path& interpreter, Variables variables) {
  // A preload cannot change the answer, and a wrong one could keep Python from giving it.
  for (const char* name : {"LD_PRELOAD", "LD_AUDIT", "PYTHONINSPECT"}) variables.erase(name);
  const Outcome outcome = run({.argv = {interpreter.string(), "-S", "-B", "-c", kPythonProbe},
                               .variables = std::move(variables)});
  Python python = outcome.ok() ? parse_probe_answer(outcome.out) : Python();
  if (python.executable.empty()) {
    throw Error("`{}` does not run as a Python interpreter{}", interpreter, quote_tail(outcome.err))
        .hint("name the `python` program of a venv, a conda environment or the system");
  }
  return python;
}

std::optional<Python> read_python(const Path& prefix, Arch arch) {
  std::optional<Version> version;
  for (const std::string& name : list_folder(prefix / "lib")) {
    if (name.starts_with("python3.") && is_folder(prefix / "lib" / name / "site-packages"))
      version = std::max(version, Version::try_parse(name.substr(6)));
  }
  if (!version) return std::nullopt;
  Path base = prefix;
  const std::string settings = read_file_if_exists(prefix / "pyvenv.cfg").value_or("");
  for (const std::string_view line : split_lines(settings)) {
    const auto [key, value] = split_once(line, "=");
    if (trim(key) == "home") base = Path(std::string(trim(value))).parent_path();
  }
  const std::string name = "python" + version->str();
  const Path library = base / "lib" / name, site = prefix / "lib" / name / "site-packages";
  return Python{
      .version = *version,
      .executable = prefix / "bin/python",
      .prefix = prefix,
      .base_executable = base / "bin/python",
      .base_prefix = base,
      .path = {library, library / "lib-dynload", site},
      .sites = {site},
      .extension_suffix = fmt::format(".cpython-{}-{}-linux-gnu.so",
                                      replace_all(version->str(), ".", ""), names_of(arch).machine),
      .include = base / "include" / name};
}

Python probe_base(const Path& interpreter) {
  static std::mutex mutex;
  static std::map<Path, Python> known;
  const std::lock_guard lock(mutex);
  if (known.contains(interpreter)) return known.at(interpreter);
  Variables variables = current_variables();
  variables.erase("PYTHONHOME");
  variables.erase("PYTHONPATH");
  variables["PYTHONNOUSERSITE"] = "1";
  return known[interpreter] = probe_python(interpreter, std::move(variables));
}

}  // namespace envctl::host
