#include "sync/workspace.hpp"

#include "base/variables.hpp"
#include "launch/project.hpp"
#include "project/config.hpp"
#include "resolve/resolve.hpp"
#include "sync/home.hpp"

namespace envctl::sync {

struct Workspace::Services {
  Reporter& reporter;
  std::optional<store::Store> store;
  std::optional<TempFolder> scratch;
};

Workspace::Workspace(const Path& folder, std::string environment, Path prefix, Options options,
                     Reporter& reporter)
    : environment_(std::move(environment)),
      prefix_(prefix.empty()
                  ? launch::prefix_below(home_of_environments(folder).native(), environment_)
                  : std::move(prefix)),
      fetch_{
          .mirror = read_site_config().mirror.get(), .offline = options.offline, .project = folder},
      options_(std::move(options)),
      reporter_(&reporter),
      services_(std::make_shared<Services>(reporter)) {}

Workspace Workspace::of_environment(std::string environment) const {
  Workspace other = *this;
  other.environment_ = std::move(environment);
  other.prefix_ = other.default_prefix();
  other.fetch_.indexes.clear();
  return other;
}

Workspace Workspace::with_logins(Strings urls) const {
  Workspace other = *this;
  std::ranges::move(urls, std::back_inserter(other.logins_));
  return other;
}

Workspace Workspace::with_reporter(Reporter& reporter) const {
  Workspace other = *this;
  other.reporter_ = &reporter;
  return other;
}

Path Workspace::default_prefix() const {
  return launch::prefix_below(home_of_environments(folder()).native(), environment_);
}

Path Workspace::lock_file() const {
  return folder() / launch::lock_name(environment_);
}

Project Workspace::parse(const std::string& text) const {
  return parse_project(decode_text(text), project_file(), environment_);
}

void Workspace::write_project_copy(const Path& copy, const std::string& text) const {
  replace_file(copy, text,
               is_file(project_file()) ? fs::status(project_file()).permissions() & 0444 : 0444);
}

std::string Workspace::command(std::string_view verb) const {
  return fmt::format("envctl {}{}{}", verb, environment_.empty() ? "" : " --env ", environment_);
}

Workspace Workspace::with_indexes(Indexes indexes, const Strings& manifests) const {
  for (Index& index : indexes) {
    const auto login = std::ranges::find(logins_, index.url, without_credentials);
    if (login != logins_.end()) index.url = *login;
  }
  Workspace other = *this;
  other.fetch_.indexes =
      indexes.empty()
          ? indexes
          : envctl::resolve::with_family(indexes, manifest_in(manifests, kHostArch, true).names);
  return other;
}

Workspace Workspace::for_project(const Project& project) const {
  Workspace other = with_indexes(project.indexes, project.manifests);
  other.hashes_ = project.hashes;
  other.programs_.clear();
  for (const std::string& each : project.programs)
    other.programs_.push_back(absolute_path(resolve(each)));
  return other;
}

Workspace Workspace::for_lock(const Lock& lock) const {
  Indexes indexes = lock.request.indexes();
  if (indexes.empty() || !fetch_.indexes.empty()) return *this;
  const Indexes named =
      is_file(project_file()) ? parse(read_file(project_file())).indexes : Indexes();
  for (Index& index : indexes) {
    const auto same = std::ranges::find(named, index.str(), &Index::str);
    if (same != named.end()) index = *same;
  }
  return with_indexes(std::move(indexes), lock.request.values(Request::Kind::manifest));
}

const Manifest& Workspace::manifest_in(const Strings& folders, Arch arch, bool may_be_gone) const {
  std::pair<Arch, std::vector<Path>> key{arch, {}};
  for (const std::string& folder : folders) {
    if (!may_be_gone || is_folder(resolve(folder))) key.second.push_back(resolve(folder));
  }
  // They are never freed, which would take a twentieth of a short command.
  static auto& loaded = *new std::map<decltype(key), Manifest>();
  if (!loaded.contains(key)) loaded.emplace(key, Manifest::load(arch, key.second));
  return loaded.at(key);
}

const Manifest& Workspace::manifest_of(const Project& project, Arch arch) const {
  return manifest_in(project.manifests, arch, false);
}

const Manifest& Workspace::manifest_of(const Lock& lock) const {
  return manifest_in(lock.request.values(Request::Kind::manifest), lock.arch(), true);
}

std::string Workspace::portable_path(const std::string& typed) const {
  const Path whole = absolute_path(expand_home(typed));
  std::string relative = whole.lexically_relative(folder()).native();
  if (is_contained(relative)) return "./" + relative;
  if (!expand_home(typed).is_absolute()) return relative;
  // `$PWD` may reach the project through a link.
  if (is_folder(whole) && is_folder(folder())) {
    const std::string real = fs::relative(whole, folder()).native();
    if (real == "." || is_contained(real)) return real == "." ? real : "./" + real;
  }
  return whole.native();
}

const Path& Workspace::scratch() const {
  if (!services_->scratch) services_->scratch = store().scratch();
  return services_->scratch->path();
}

const store::Store& Workspace::store() const {
  if (!services_->store) services_->store = store::Store::open(services_->reporter);
  return *services_->store;
}

}  // namespace envctl::sync
