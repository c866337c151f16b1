#include "ops/workspace.hpp"

#include "base/variables.hpp"
#include "launch/project.hpp"
#include "resolve/resolve.hpp"

namespace envctl::ops {

Workspace::Workspace(const Path& folder, std::string environment, Path prefix, Options options,
                     Reporter& reporter)
    : environment_(std::move(environment)),
      prefix_(prefix.empty() ? launch::prefix_in(folder.native(), environment_)
                             : std::move(prefix)),
      fetch_{.mirror = expand_home(variable("ENVCTL_MIRROR").value_or("")).native(),
             .offline = options.offline,
             .project = folder},
      options_(std::move(options)),
      reporter_(reporter) {}

Workspace Workspace::sibling(std::string environment, Reporter& reporter) const {
  Workspace other(folder(), std::move(environment), {}, options_, reporter);
  other.urls_with_credentials_ = urls_with_credentials_;
  return other;
}

Path Workspace::default_prefix() const {
  return launch::prefix_in(folder().native(), environment_);
}

Path Workspace::lock_file() const {
  return folder() / launch::lock_name(environment_);
}

Project Workspace::parse(const std::string& text) const {
  return parse_project(decode_text(text), project_file(), environment_);
}

std::string Workspace::command(std::string_view verb) const {
  return fmt::format("envctl {}{}{}", verb, environment_.empty() ? "" : " --env ", environment_);
}

void Workspace::use_indexes(Indexes indexes) const {
  for (Index& index : indexes) {
    const auto lent = urls_with_credentials_.find(index.url);
    if (lent != urls_with_credentials_.end()) index.url = lent->second;
  }
  fetch_.indexes = envctl::resolve::with_family(std::move(indexes), StackNames::builtin());
}

void Workspace::use_indexes_of(const Lock& lock) const {
  Indexes indexes = lock.request.indexes();
  if (indexes.empty() || !fetch_.indexes.empty()) return;
  const Indexes named =
      is_file(project_file()) ? parse(read_file(project_file())).indexes : Indexes();
  for (Index& index : indexes) {
    const auto same = std::ranges::find(named, index.str(), &Index::str);
    if (same != named.end()) index = *same;
  }
  use_indexes(std::move(indexes));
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
  if (!scratch_) scratch_ = store().scratch();
  return scratch_->path();
}

const store::Store& Workspace::store() const {
  if (!store_) store_ = store::Store::open(reporter_);
  return *store_;
}

}  // namespace envctl::ops
