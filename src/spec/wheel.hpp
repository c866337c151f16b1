// What a wheel says of itself: its file name, and METADATA, WHEEL and RECORD. These functions read
// text; callers name the file with `with_context`.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/arch.hpp"
#include "base/text.hpp"
#include "spec/version.hpp"

namespace envctl {

/// `NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl`, with dotted sets of tags split.
struct WheelName {
  std::string name;  ///< Normalized.
  Version version;
  std::string build;
  Strings pythons;
  Strings abis;
  Strings platforms;

  static WheelName parse(std::string_view file);

  /// Whether it is pure, or for that architecture's Linux with glibc.
  bool runs_on(Arch arch) const;
  /// Throws unless it runs there, on the usual CPython 3.
  void require_platform(Arch arch, std::string_view file) const;
  /// The Pythons that its tags allow, as a range; empty for any Python 3.
  std::string python_range() const;
  /// The oldest glibc that its tags allow, if they say. `check` reads the truth from its binaries.
  std::optional<Version> glibc() const;
};

/// METADATA, or an sdist's PKG-INFO.
struct WheelMetadata {
  std::string name;  ///< Normalized.
  Version version;
  std::string requires_python;
  /// As written, for `Requirement::parse`: one that is malformed matters only to who needs it.
  Strings requires_dist;
  Strings extras;  ///< Normalized.

  static WheelMetadata parse(std::string_view text);
};

/// The WHEEL file. A major version other than 1 is refused.
struct WheelInfo {
  /// The format is a later 1.x: it installs, but the user should be warned.
  bool newer_minor = false;

  static WheelInfo parse(std::string_view text);
};

struct RecordRow {
  /// With `/` between parts and no leading `./`. It may be absolute or climb with `..`, as an
  /// installed script's row does, so check it before use.
  std::string path;
  std::string hash;  ///< `sha256=…`, or empty.
  std::optional<uint64_t> size;

  bool operator==(const RecordRow&) const = default;
};

std::vector<RecordRow> parse_wheel_record(std::string_view text);
std::string format_wheel_record(std::span<const RecordRow> rows);
/// RECORD's `sha256=…` form of a digest in hex.
std::string record_hash(std::string_view sha256);

}  // namespace envctl
