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
#include "project/index_query.hpp"
#include "spec/conflict.hpp"
#include "spec/wheel.hpp"

namespace envctl::clients {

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

  /// The query's indexes must be as `usable_indexes` gives them.
  Answer<std::vector<IndexRelease>> resolve(const IndexQuery& job);
  /// The metadata that the last `resolve` read for a release's first file, if it kept that.
  std::optional<WheelMetadata> metadata_of(const IndexRelease& release) const;

  /// The releases of its answer that their makers have withdrawn, worded as warnings.
  Strings yanked;

 private:
  Outcome run_job(const IndexQuery& job);
  std::optional<Conflict> namesake_in(const std::vector<IndexRelease>& answer,
                                      const IndexQuery& job, Index::Kind kind);
  std::vector<IndexRelease> with_fewer_sdists(IndexQuery job, std::vector<IndexRelease> answer);

  Path cache_;
  Path scratch_;
  /// The part of `cache_` for the last job's indexes.
  Path used_cache_;
};

}  // namespace envctl::clients
