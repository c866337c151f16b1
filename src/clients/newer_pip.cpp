#include "clients/newer_pip.hpp"

#include <mutex>

#include "base/files.hpp"
#include "base/url.hpp"
#include "spec/version.hpp"

namespace envctl::clients {
namespace {

// The first with every option that envctl uses, and the last for Python 3.6.
constexpr std::string_view kOldestPip = "21.3";

// From "pip 9.0.3 from /usr/lib/python3.6/site-packages (python 3.6)".
struct PipBanner {
  Version version;
  std::string python;
};

std::optional<PipBanner> banner_of(Command pip) {
  pip.argv.emplace_back("--version");
  const std::string text = run(pip).out;
  const auto words = split_words(text);
  const auto version =
      words.size() > 2 && words[0] == "pip" ? Version::try_parse(words[1]) : std::nullopt;
  if (!version) return std::nullopt;
  return PipBanner{*version, std::string(split_once(words.back(), ")").first)};
}

// The Python that pip runs on. RHEL's is not on PATH.
std::string interpreter_of(const Command& pip, const PipBanner& banner) {
  if (pip.argv.size() > 1) return pip.argv[0];
  const std::string script = read_file(pip.argv[0]);
  const auto words = split_words(split_once(split_once(script, "\n").first, "#!").second);
  const bool names_python =
      !words.empty() && contains(Path(std::string(words[0])).filename().native(), "python");
  return names_python ? std::string(words[0]) : "python" + banner.python;
}

Path wheel_in(const Path& directory) {
  for (const std::string& name : list_folder(directory)) {
    if (glob_match("pip-*.whl", name)) return directory / name;
  }
  return {};
}

Path fetch_newer_pip(Command site, const PipBanner& banner, const Path& home) {
  if (Path wheel = wheel_in(home); !wheel.empty()) return wheel;
  const TempFolder download(home.parent_path());
  site.argv.insert(site.argv.end(), {"download", "--quiet", "--no-deps", "--no-cache-dir",
                                     "--only-binary=:all:", "--dest", download.path().native(),
                                     fmt::format("pip>={}", kOldestPip)});
  const Outcome outcome = run(site);
  const Path wheel = wheel_in(download.path());
  if (wheel.empty()) {
    throw Error("pip {} is too old to fetch these files, and it could not fetch a newer pip{}",
                banner.version.str(), quote_tail(redact(outcome.err), 3))
        .hint("put pip {} or newer on PATH, or set ENVCTL_MIRROR to a mirror that holds the files",
              kOldestPip);
  }
  make_folders(home);
  rename_path(wheel, home / wheel.filename());
  return home / wheel.filename();
}

}  // namespace

std::optional<Command> newer_pip(const Command& site, const Path& directory) {
  static std::mutex one_download;
  const std::lock_guard guard(one_download);
  const auto banner = banner_of(site);
  if (!banner || banner->version >= Version::parse(kOldestPip)) return std::nullopt;
  const Path wheel =
      fetch_newer_pip(site, *banner, directory / ("pip-for-python" + banner->python));
  return Command{.argv = {interpreter_of(site, *banner), (wheel / "pip").native()},
                 .variables = site.variables};
}

}  // namespace envctl::clients
