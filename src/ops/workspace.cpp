#include "ops/workspace.hpp"

#include "base/variables.hpp"

namespace envctl::ops {

Workspace::Workspace(const Path& folder, Path prefix, Options options, Reporter& reporter)
    : prefix_(std::move(prefix)),
      fetch_{.mirror = expand_home(variable("ENVCTL_MIRROR").value_or("")).native(),
             .offline = options.offline,
             .project = folder},
      options_(std::move(options)),
      reporter_(reporter) {}

Path Workspace::resolve(const std::string& path) const {
  return absolute_path(fs::absolute(expand_home(path), folder()));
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
