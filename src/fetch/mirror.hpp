#pragma once

#include <memory>
#include <optional>
#include <string>

#include "fetch/http.hpp"
#include "manifest/record.hpp"

namespace envctl::fetch {

/// `SOURCE/FILE`.
std::string mirror_name(const Record& record);

/// A file that is open for reading.
struct Opened {
  std::unique_ptr<Stream> bytes;  ///< Null if there is no such file.
  Path file;                      ///< Empty unless it is on a file system.
  std::string origin;             ///< For messages.

  static Opened from(const Path& file);
};

/// The mirror that the options name. If they name none, or a server while offline, it is empty.
class Mirror {
 public:
  explicit Mirror(const Options& options);

  bool is_remote() const { return url_.has_value(); }
  /// False if it is sure, with no network, that the file is not there.
  bool may_hold(const std::string& name) const;
  /// Whether it has the record's file. A server is asked.
  bool holds(const Record& record);
  /// None for a server, which cannot be listed.
  std::vector<Path> wheels() const;
  Opened open(const std::string& name, uint64_t size);
  /// A file of any server.
  Opened open(const Url& url, uint64_t size);
  HttpClient& http() { return http_; }

 private:
  Path folder_;
  std::optional<Url> url_;
  HttpClient http_;
};

inline bool has_url(const Record& record) {
  return record.source() == Source::path && contains(record.location(), "://") &&
         Url::parse(record.location()).has_value();
}

/// The file of a `path` record, if it is there; else empty.
Path local_file(const Record& record, const Options& options);

}  // namespace envctl::fetch
