// All that a lock depends on, in a canonical form. A lock serves only the request that it holds.
#pragma once

#include <string>
#include <vector>

#include "project/index.hpp"
#include "spec/requirement.hpp"

namespace envctl {

class Request {
 public:
  enum class Kind {
    profile,
    package,
    editable,
    constraint,
    override,
    index,
    exclude_newer,
    base,
    cuda_home,
    manifest,
    source,
    build,
    portable,
    gpu,
    driver,
    glibc,
    cpu,
    arch,
  };

  Request() = default;
  /// From the lines of a lock, each `KIND VALUE`.
  explicit Request(Strings lines) : lines_(std::move(lines)) {}

  /// An empty value adds nothing.
  void add(Kind kind, std::string_view value);

  const Strings& lines() const { return lines_; }
  bool has(Kind kind) const { return !values(kind).empty(); }
  bool has(const Requirement& package) const;
  Strings values(Kind kind) const;
  /// Empty if there is none.
  std::string profile() const;
  std::vector<Requirement> requirements(Kind kind = Kind::package) const;
  Indexes indexes() const;

  /// What this request has and `other` lacks.
  Request without(const Request& other) const;

  bool operator==(const Request&) const = default;

 private:
  Strings lines_;
};

/// The difference between two requests.
struct RequestChange {
  Request added;
  Request removed;

  static RequestChange between(const Request& old, const Request& now) {
    return {now.without(old), old.without(now)};
  }

  bool touches(Request::Kind kind) const { return added.has(kind) || removed.has(kind); }
  /// Whether the environment is now for another profile, base or target.
  bool changes_platform() const;
};

}  // namespace envctl
