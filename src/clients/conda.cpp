// The conda client is asked for exact builds by name, with a package cache of our own that is
// thrown away afterwards. Only its index of the channel is shared, since that is slow to fetch.
#include <unistd.h>

#include <map>

#include "base/files.hpp"
#include "clients/client_calls.hpp"
#include "clients/clients.hpp"

namespace envctl::clients {
namespace {

using FilesByName = std::map<std::string, Path>;

std::string_view package_stem(std::string_view file) {
  return file.substr(0, file.rfind(file.ends_with(".conda") ? ".conda" : ".tar.bz2"));
}

// A file is named NAME-VERSION-BUILD, and only the name may hold a dash.
std::pair<std::string, std::string> name_and_pin(const Record& record) {
  const std::vector<std::string_view> parts = split(package_stem(record.file), '-');
  if (parts.size() < 3) {
    throw Error("`{}` is not the name of a conda package", record.file)
        .hint("let `envctl manifest add` write the record");
  }
  return {fmt::format("{}", fmt::join(std::span(parts).first(parts.size() - 2), "-")),
          fmt::format("=={}={}", parts[parts.size() - 2], parts.back())};
}

// Where the clients keep packages unless a settings file says otherwise.
std::vector<Path> usual_caches(const Path& program) {
  std::vector<Path> caches;
  const std::string named = variable("CONDA_PKGS_DIRS").value_or("");
  for (const std::string_view folder : split(named, ',')) {
    if (!folder.empty()) caches.push_back(absolute_path(std::string(folder)));
  }
  if (const auto root = variable("MAMBA_ROOT_PREFIX"))
    caches.push_back(absolute_path(*root) / "pkgs");
  caches.push_back(program.parent_path().parent_path() / "pkgs");
  if (const auto home = variable("HOME")) {
    for (const char* root : {".local/share/mamba", "micromamba", ".mamba", ".conda"}) {
      caches.push_back(Path(*home) / root / "pkgs");
    }
  }
  return caches;
}

void share_index(const Path& cache, const Path& program, const Path& fallback) {
  Path index = fallback;
  for (const Path& usual : usual_caches(program)) {
    if (::access((usual / "cache").c_str(), W_OK) != 0) continue;
    index = usual / "cache";
    break;
  }
  make_folders(index);
  make_folders(cache);
  // Where there are no symlinks, the client fetches its index again.
  boost::system::error_code ignored;
  fs::create_directory_symlink(index, cache / "cache", ignored);
}

// Newer clients file packages in folders by channel and platform.
void collect_packages(const Path& folder, FilesByName& files, int depth = 0) {
  for (const std::string& name : list_folder(folder)) {
    if (name.ends_with(".conda") || name.ends_with(".tar.bz2")) {
      files.emplace(name, folder / name);
    } else if (depth < 12 && name != "cache" && !is_folder(folder / name / "info")) {
      collect_packages(folder / name, files, depth + 1);
    }
  }
}

bool failed_to_solve(const Outcome& outcome) {
  const std::string said = lower(outcome.out + outcome.err);
  return contains(said, "not solve") || contains(said, "unsatisfiable") ||
         contains(said, "incompatible") || contains(said, "conflict");
}

// The client solves even when told to leave dependencies out, and the lock's packages need not be
// installable together by its rules. A batch that it refuses is asked for in halves.
// With `--quiet`, micromamba would not say why it failed.
void conda_download(const Command& client, const Batch& batch, const Path& prefix) {
  Command command = client;
  command.argv.insert(command.argv.end(),
                      {"create", "--yes", "--download-only", "--no-deps", "--prefix",
                       prefix.native(), "--override-channels", "--channel", "conda-forge"});
  for (const Record* record : batch) {
    const auto [name, pin] = name_and_pin(*record);
    command.argv.push_back(name + pin);
  }
  const Outcome outcome = run(command);
  remove_tree(prefix);
  if (outcome.ok()) return;
  if (batch.size() == 1 || !failed_to_solve(outcome)) {
    throw client_failure(Path(client.argv[0]).filename().native(), batch, outcome);
  }
  const auto middle = batch.begin() + std::ssize(batch) / 2;
  conda_download(client, {batch.begin(), middle}, prefix);
  conda_download(client, {middle, batch.end()}, prefix);
}

// One call can bring only one build of a name. Records that go by another name than their file's
// are the ones set apart, since the rest were solved together.
std::vector<Batch> conda_calls(Batch batch) {
  std::stable_partition(batch.begin(), batch.end(), [](const Record* record) {
    return record->name == name_and_pin(*record).first;
  });
  std::map<std::string, size_t> seen;
  std::vector<Batch> calls;
  for (const Record* record : batch) {
    const size_t call = seen[name_and_pin(*record).first]++;
    if (call == calls.size()) calls.emplace_back();
    calls[call].push_back(record);
  }
  return calls;
}

// The client does not download what one of the site's further caches already holds.
FilesByName packages_elsewhere(Command client) {
  client.argv.insert(client.argv.end(), {"info", "--json"});
  const std::string report = run(client).out;
  FilesByName files;
  for (const std::string_view key : {"\"package cache\"", "\"pkgs_dirs\""}) {
    for (const auto text : split(split_once(split_once(report, key).second, "]").first, '"')) {
      if (text.starts_with('/')) collect_packages(std::string(text), files);
    }
  }
  return files;
}

}  // namespace

std::vector<Fetched> fetch_with_conda(const Batch& batch, const Path& folder,
                                      const Path& index_cache) {
  Command client = require_conda();
  const Path cache = folder / "pkgs";
  share_index(cache, client.argv[0], index_cache);
  Variables& variables = *client.variables;
  variables["CONDA_SUBDIR"] = names_of(batch.front()->arch).conda;
  variables["CONDA_PKGS_DIRS"] = cache.native();
  variables["CONDA_ADD_PIP_AS_PYTHON_DEPENDENCY"] = "false";
  variables["MAMBA_ADD_PIP_AS_PYTHON_DEPENDENCY"] = "false";
  // The clients list each prefix in ~/.conda/environments.txt, unless it is named as conda-build's
  // are.
  const Path prefix = folder / "skeleton_prefix";
  for (const Batch& call : conda_calls(batch)) conda_download(client, call, prefix);

  FilesByName ours;
  collect_packages(cache, ours);
  std::optional<FilesByName> others;
  std::vector<Fetched> files;
  for (const Record* record : batch) {
    if (const auto found = ours.find(record->file); found != ours.end()) {
      const Path tree = found->second.parent_path() / std::string(package_stem(record->file));
      files.push_back({found->second, is_file(tree / "info/index.json") ? tree : Path()});
      continue;
    }
    if (!others) others = packages_elsewhere(client);
    if (!others->contains(record->file)) {
      throw Error("the conda client did not leave `{}` in its cache", record->file)
          .hint("clear the client's caches with its `clean --all`, or set ENVCTL_MIRROR");
    }
    files.push_back({.file = others->at(record->file)});
  }
  return files;
}

}  // namespace envctl::clients
