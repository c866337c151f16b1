// The copy of uv that comes with envctl, which resolves Python packages. It needs no Python and no
// pip, follows the site's pip settings, and never runs a package's code.
//
// envctl relies on more of uv than its command line: what it asks of an interpreter (uv_python.sh),
// and its cache of metadata (uv_cache.cpp). So scripts/deps names one exact release.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/path.hpp"
#include "base/process.hpp"
#include "manifest/record.hpp"
#include "project/index.hpp"
#include "spec/conflict.hpp"
#include "spec/wheel.hpp"

namespace envctl::clients {

/// A release whose requirements uv is given, and which it may choose even if no index has it.
struct GivenRelease {
  std::string name;
  Version version;
  std::vector<Requirement> requirements;
  /// Whether it goes before the indexes' releases, rather than after them.
  bool is_first = false;
};

struct UvJob {
  Version python;
  Arch arch = Arch::x86_64;
  Version glibc;
  std::vector<Requirement> requirements;
  std::vector<Requirement> constraints;
  std::vector<Requirement> overrides;
  Strings excluded;
  Strings wheels_only;
  std::vector<Capability> preferred;
  std::vector<GivenRelease> given;
  /// The project's, as `usable_indexes` gives them.
  Indexes indexes;
  std::string exclude_newer;
  bool prefers_oldest = false;
  bool with_dependencies = true;
  /// List each release's files for every Python and platform, and not only those that fit.
  bool lists_all_files = false;
};

struct IndexFile {
  std::string name;
  std::string sha256;
  uint64_t size = 0;
  /// The day that it was uploaded, as YYYY-MM-DD, if the index says.
  std::string published;
  /// One of these two is set.
  Path path;
  std::string url;
};

struct IndexRelease {
  std::string name;
  Version version;
  /// Wheels first, the one that runs on the most hosts first among them.
  std::vector<IndexFile> files;
};

class Uv {
 public:
  /// `cache` is kept between runs; `scratch` is private, and may hold credentials.
  Uv(Path cache, Path scratch) : cache_(std::move(cache)), scratch_(std::move(scratch)) {}

  Answer<std::vector<IndexRelease>> resolve(const UvJob& job);
  /// The metadata that the last `resolve` read for a release's first file, if it kept that.
  std::optional<WheelMetadata> metadata_of(const IndexRelease& release) const;

 private:
  Outcome run_job(const UvJob& job);
  std::vector<IndexRelease> with_fewer_sdists(UvJob job, std::vector<IndexRelease> answer);

  Path cache_;
  Path scratch_;
  /// The part of `cache_` for the last job's indexes.
  Path used_cache_;
};

}  // namespace envctl::clients
