#include "project/project.hpp"

#include <chrono>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "manifest/import_facts.hpp"

namespace envctl {
namespace {

std::vector<Requirement> read_ranges(const Toml& file, std::string_view key) {
  std::vector<Requirement> ranges;
  for (const Toml& item : file.items(key)) {
    const Requirement& range = ranges.emplace_back(item.as<Requirement>());
    if (range.url.empty() && range.extras.empty()) continue;
    throw item.error(fmt::format("`{}` holds only names and versions, not `{}`", key, range.str()))
        .hint("put a path, a URL or an extra in `packages`");
  }
  return ranges;
}

bool is_word(std::string_view text, std::string_view further) {
  return !text.empty() && text.front() != '-' && std::ranges::all_of(text, [&](unsigned char each) {
    return std::isalnum(each) != 0 ||
           further.find(static_cast<char>(each)) != std::string_view::npos;
  });
}

void read_variables(const Toml& table, StringMap& variables) {
  const Toml* written = table.find("variables");
  for (const Toml& each : written != nullptr ? written->members() : std::span<const Toml>()) {
    const std::string& name = each.key();
    if (!is_word(name, "_") || std::isdigit(static_cast<unsigned char>(name.front())) != 0) {
      throw each.error(fmt::format("`{}` is not the name of an environment variable", name))
          .hint("use letters, digits and `_`, and no digit first");
    }
    if (name.starts_with("ENVCTL_") && name != "ENVCTL_IGNORE_DRIVER") {
      throw each.error(fmt::format("`{}` is for envctl, which does not read it here", name))
          .hint("set it in your shell");
    }
    variables[name] = each.text();
    if (contains(each.text(), {"\0", 1}))
      throw each.error(fmt::format("the value of `{}` has a NUL character", name))
          .hint("remove it");
  }
}

void read_hashes(const Toml& table, Hashes& hashes) {
  const Toml* written = table.find("hashes");
  for (const Toml& each : written != nullptr ? written->members() : std::span<const Toml>()) {
    Strings& listed = hashes[normalize_name(each.key())] = written->strings(each.key());
    std::ranges::transform(listed, listed.begin(), lower);
    if (!std::ranges::all_of(listed, is_sha256))
      throw each.error(fmt::format("a hash of `{}` is not a SHA-256", each.key()))
          .hint("write 64 hex digits");
  }
}

StringMap read_tasks(const Toml& table) {
  StringMap tasks;
  const Toml* written = table.find("tasks");
  for (const Toml& each : written != nullptr ? written->members() : std::span<const Toml>()) {
    if (!is_word(each.key(), "-_.:")) {
      throw each.error(fmt::format("`{}` is not a name for a task", each.key()))
          .hint("use letters, digits and `-_.:`, and no `-` first");
    }
    if (each.is_table() || each.is_array() || trim(each.text()).empty()) {
      throw each.error(fmt::format("the task `{}` must be a command", each.key()))
          .hint("write `{} = \"python train.py\"`", each.key());
    }
    tasks[each.key()] = trim(each.text());
  }
  return tasks;
}

// The top level's packages are in every environment, so their indexes are too. Which public build
// of torch and its like to take goes with the target.
void inherit_indexes(Indexes& own, const Indexes& shared) {
  for (Index index : shared) {
    const bool was_tied = !index.packages.empty();
    std::erase_if(index.packages, [&](const std::string& name) {
      return index_of(own, name) != nullptr ||
             (is_known_as("pytorch", index.url) && import_facts().is_well_known(name));
    });
    if (index.kind == Index::Kind::main && contains(own, index.kind, &Index::kind)) continue;
    if (index.packages.empty() && (was_tied || is_known_as("pytorchs-own", index.url))) continue;
    const auto same = std::ranges::find(own, index.url, &Index::url);
    if (same == own.end()) {
      while (contains(own, index.name, &Index::name)) index.name += "-top";
      own.push_back(std::move(index));
    } else if (was_tied && !same->packages.empty()) {
      std::ranges::move(index.packages, std::back_inserter(same->packages));
    }
  }
}

// `own` is a named environment's table, or null.
Project read_environment(const Toml& file, const Toml* own, const Path& directory) {
  const auto having = [&](std::string_view key) -> const Toml& {
    return own != nullptr && own->find(key) != nullptr ? *own : file;
  };
  Project project{.profile = normalize_name(trim(having("profile").text("profile"))),
                  .packages = file.list<Requirement>("packages"),
                  .constraints = read_ranges(having("constraints"), "constraints"),
                  .overrides = read_ranges(having("overrides"), "overrides"),
                  .indexes = read_indexes(having("indexes")),
                  .base = having("base").text("base"),
                  .cuda_home = having("cuda-home").text("cuda-home"),
                  .manifests = having("manifests").strings("manifests"),
                  .builds = read_build_settings(having("build")),
                  .portable = having("portable").boolean("portable", true),
                  .programs = having("programs").strings("programs"),
                  .tasks = read_tasks(having("tasks"))};
  if (const Toml* lists = file.find("follow")) {
    lists->allow_only({"files", "extras", "groups", "digest", "gave"});
    project.lists = {lists->strings("files"), lists->strings("extras"), lists->strings("groups"),
                     lists->text("digest"), lists->strings("gave")};
  }
  for (const std::string& name : having("editable").strings("editable")) {
    project.editable.push_back(normalize_name(name));
  }
  for (const auto& [name, folder] : having("sources").string_map("sources")) {
    project.sources[normalize_name(name)] = folder;
  }
  if (const Toml* day = having("exclude-newer").find("exclude-newer")) {
    project.exclude_newer = trim(day->text());
    // An empty one lifts the top level's.
    if (own == nullptr || !project.exclude_newer.empty())
      with_context(day->place(), [&] { require_day(project.exclude_newer); });
  }
  for (const std::string& manifest : project.manifests)
    extend_cuda_table(fs::absolute(expand_home(manifest), directory));
  if (const Toml* target = having("target").find("target")) project.target = read_target(*target);
  read_variables(file, project.variables);
  read_hashes(file, project.hashes);
  for (const Toml* table : {&file, own != nullptr ? own : &file}) {
    for (const auto& [name, patch] : table->string_map("patches"))
      project.patches[normalize_name(name)] = patch;
  }
  // An empty one lifts the top level's.
  std::erase_if(project.patches, [](const auto& each) { return each.second.empty(); });
  if (own == nullptr) return project;
  read_variables(*own, project.variables);
  read_hashes(*own, project.hashes);
  if (own->find("indexes") != nullptr) inherit_indexes(project.indexes, read_indexes(file));
  // Where both name a package, the environment's own line is the more exact one, and goes first.
  const auto further = own->list<Requirement>("packages");
  project.packages.insert(project.packages.begin(), further.begin(), further.end());
  return project;
}

void require_known_keys(const Toml& table, bool is_top) {
  Strings keys{"profile",     "packages",  "editable", "base",          "cuda-home",
               "manifests",   "sources",   "portable", "target",        "build",
               "constraints", "overrides", "indexes",  "exclude-newer", "variables",
               "tasks",       "hashes",    "programs", "patches"};
  if (is_top) keys.insert(keys.end(), {"format", "environments", "follow"});
  table.allow_only(keys);
}

Error unknown_environment(std::string_view name, const Strings& names, const Path& origin) {
  Error error("there is no environment `{}` in `{}`", name, origin);
  if (const auto near = closest(name, names))
    return std::move(error).hint("did you mean `{}`?", *near);
  return std::move(error).hint(
      "{}add `[environments.{}]` there; if you did not pass `--env`, unset ENVCTL_ENV",
      names.empty() ? "" : fmt::format("choose among default, {}, or ", fmt::join(names, ", ")),
      name);
}

}  // namespace

Request Project::request() const {
  using Kind = Request::Kind;
  Request request;
  request.add(Kind::profile, profile);
  for (const Requirement& each : packages) request.add(Kind::package, each.str());
  for (const std::string& name : editable) request.add(Kind::editable, name);
  for (const Requirement& each : constraints) request.add(Kind::constraint, each.str());
  for (const Requirement& each : overrides) request.add(Kind::override, each.str());
  for (const Index& each : indexes) request.add(Kind::index, each.str());
  request.add(Kind::exclude_newer, exclude_newer);
  request.add(Kind::base, base);
  request.add(Kind::cuda_home, cuda_home);
  for (const std::string& folder : manifests) request.add(Kind::manifest, folder);
  for (const auto& [name, folder] : sources) request.add(Kind::source, name + "=" + folder);
  for (const auto& [name, settings] : builds) {
    for (const std::string& line : settings.lines()) request.add(Kind::build, name + " " + line);
  }
  request.add(Kind::portable, portable ? "" : "false");
  for (const Gpu gpu : target.gpus) request.add(Kind::gpu, gpu.str());
  request.add(Kind::driver, target.driver ? target.driver->str() : "");
  request.add(Kind::glibc, target.glibc ? target.glibc->str() : "");
  request.add(Kind::cpu, target.cpu);
  request.add(Kind::arch, stored_name(target.implied_arch().value_or(Arch::x86_64)));
  return request;
}

void require_day(std::string_view text) {
  const auto parts = split(text, '-');
  if (text.size() == 10 && parts.size() == 3 && parts[0].size() == 4 && parts[1].size() == 2) {
    const auto number = [&](size_t i) {
      return static_cast<int>(parse_number(parts[i]).value_or(0));
    };
    if (number(0) > 0 && (std::chrono::year(number(0)) / number(1) / number(2)).ok()) return;
  }
  throw Error("`{}` is not a date", text.substr(0, 40))
      .hint("write it as YYYY-MM-DD, such as 2024-06-30");
}

std::string environment_name(std::string_view written) {
  if (!is_word(written, "-_") || written.size() > 64) {
    throw Error("`{}` is not a name for an environment", written.substr(0, 80))
        .hint("use up to 64 letters, digits, `-` and `_`");
  }
  const std::string name = replace_all(lower(written), "_", "-");
  return name == "default" ? "" : name;
}

Project parse_project(std::string_view text, const Path& origin, std::string_view environment) {
  const Toml file = Toml::parse(text, origin.native());
  file.require_format(kProjectFormat);
  require_known_keys(file, true);
  Project project = read_environment(file, nullptr, origin.parent_path());
  Strings names;
  const Toml* tables = file.find("environments");
  for (const Toml& table : tables != nullptr ? tables->members() : std::span<const Toml>()) {
    const std::string name =
        with_context(table.place(), [&] { return environment_name(table.key()); });
    if (name.empty()) {
      throw table.error("`default` is the top level of the file")
          .hint("move these keys there, or choose another name");
    }
    require_known_keys(tables->at(name), false);
    Project named = read_environment(file, &table, origin.parent_path());
    if (name == environment) project = std::move(named);
    names.push_back(name);
  }
  if (!environment.empty() && !contains(names, environment))
    throw unknown_environment(environment, names, origin);
  project.environments = std::move(names);
  return project;
}

}  // namespace envctl
