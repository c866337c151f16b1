// Tiny archives, built in memory. Nothing is checked, so that tests can build bad ones.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace envctl::testing {

struct Item {
  /// As tar writes them. A zip holds only files and folders.
  enum class Type : char {
    file = '0',
    hard_link = '1',
    symlink = '2',
    folder = '5',
    fifo = '6',
    pax = 'x'
  };

  std::string path;
  std::string content;  ///< For a link, its target.
  Type type = Type::file;
  bool executable = false;
};

using Items = std::vector<Item>;

struct ZipStyle {
  enum Method { stored = 0, deflated = 8, zstd = 93 };

  Method method = deflated;
  bool descriptors = false;
  bool zip64 = false;
};

std::string make_zip(const Items& items, ZipStyle style = {});
/// Long names and targets get GNU headers.
std::string make_tar(const Items& items);

std::string gzip(std::string_view bytes);
std::string bzip2(std::string_view bytes);
std::string zstd(std::string_view bytes);

/// Adds METADATA, WHEEL and a RECORD with no hashes.
std::string make_wheel(std::string_view name, std::string_view version, Items items);
/// Items below `info/` go into the info archive.
std::string make_conda(const Items& items, ZipStyle style = {.method = ZipStyle::stored});

/// Bytes that do not compress, the same for the same seed.
std::string noise(size_t size, unsigned seed = 1);

}  // namespace envctl::testing
