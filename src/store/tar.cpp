#include "store/tar.hpp"

#include <numeric>

#include "base/tar_header.hpp"
#include "base/text.hpp"

namespace envctl::store {
namespace {

constexpr size_t kMaxAttributeBytes = 1 << 20;

std::string_view until_nul(std::string_view field) {
  return field.substr(0, field.find('\0'));
}

// Octal, or GNU's big-endian binary for what does not fit.
uint64_t tar_number(std::string_view field) {
  uint64_t value = 0;
  if (field[0] == '\x80') {
    for (const char byte : field.substr(1)) {
      if (value >> 56 != 0) throw malformed("a tar header has a number that is too large");
      value = value << 8 | static_cast<uint8_t>(byte);
    }
    return value;
  }
  for (const char digit : trim(until_nul(field))) {
    if (digit < '0' || digit > '7') throw malformed("it is not a tar file, or a header is damaged");
    value = value * 8 + (digit - '0');
  }
  return value;
}

struct TarHeader {
  std::string name;
  std::string target;
  uint64_t size = 0;
  bool executable = false;
  char type = '0';

  static TarHeader parse(std::string_view block) {
    const auto add = [](uint64_t sum, char byte) { return sum + static_cast<uint8_t>(byte); };
    const std::string_view checksum = block.substr(148, 8);
    const uint64_t sum = std::accumulate(block.begin(), block.end(), uint64_t{8} * ' ', add) -
                         std::accumulate(checksum.begin(), checksum.end(), uint64_t{0}, add);
    if (sum != tar_number(checksum))
      throw malformed("it is not a tar file, or a header is damaged");

    TarHeader header{.name = std::string(until_nul(block.substr(0, 100))),
                     .target = std::string(until_nul(block.substr(157, 100))),
                     .size = tar_number(block.substr(124, 12)),
                     .executable = (tar_number(block.substr(100, 8)) & 0111) != 0,
                     .type = block[156]};
    const std::string_view folder = until_nul(block.substr(345, 155));
    if (until_nul(block.substr(257, 6)) == "ustar" && !folder.empty()) {
      header.name = fmt::format("{}/{}", folder, header.name);
    }
    return header;
  }
};

// What pax and GNU headers say of the member that follows them.
struct TarAttributes {
  std::optional<std::string> name;
  std::optional<std::string> target;
  std::optional<uint64_t> size;

  // Each record is `LENGTH KEY=VALUE\n`. Values are bytes: real ones are not always UTF-8.
  void read_pax(std::string_view records) {
    while (!records.empty() && records[0] != '\0') {
      const std::string_view digits = split_once(records, " ").first;
      const uint64_t length = parse_number(digits).value_or(0);
      if (length < digits.size() + 2 || length > records.size()) {
        throw malformed("a pax header is damaged");
      }
      const auto [key, value] =
          split_once(records.substr(digits.size() + 1, length - digits.size() - 2), "=");
      if (key == "path") name = value;
      if (key == "linkpath") target = value;
      if (key == "size") size = parse_number(value);
      if (key.starts_with("GNU.sparse.")) throw malformed("it contains a sparse file");
      records.remove_prefix(length);
    }
  }

  /// False if the header is that of a member.
  bool read(const TarHeader& header, Reader& reader, EntryWriter& writer) {
    if (!contains("xgLK", std::string_view(&header.type, 1))) return false;
    if (header.size > kMaxAttributeBytes) throw malformed("a tar header is too long");
    writer.spend(tar::kBlock + header.size);
    const std::string_view text = reader.take(header.size);
    if (header.type == 'x') read_pax(text);
    if (header.type == 'L') name = until_nul(text);
    if (header.type == 'K') target = until_nul(text);
    return true;
  }
};

void add_tar_member(const TarHeader& header, Reader& reader, EntryWriter& writer) {
  const bool regular = header.type == '0' || header.type == '\0' || header.type == '7';
  if (header.type == '5' || (regular && header.name.ends_with('/'))) {
    writer.spend(tar::kBlock);
    writer.add_folder(header.name);
  } else if (regular) {
    Slice content(reader, header.size);
    writer.add_file(header.name, header.executable, content);
  } else if (header.type == '1') {
    writer.add_hard_link(header.name, header.target);
  } else if (header.type == '2') {
    writer.add_symlink(header.name, header.target);
  } else {
    throw malformed(fmt::format("`{}` is not a file, a directory or a link", header.name));
  }
}

}  // namespace

void unpack_tar(Stream& bytes, EntryWriter& writer) {
  Reader reader(bytes);
  TarAttributes attributes;
  // Some writers leave out the zero blocks that mark the end.
  while (reader.position() == 0 || !reader.peek().empty()) {
    const std::string_view block = reader.take(tar::kBlock);
    if (block.find_first_not_of('\0') == std::string_view::npos) break;
    TarHeader header = TarHeader::parse(block);
    if (!attributes.read(header, reader, writer)) {
      if (attributes.name) header.name = *attributes.name;
      if (attributes.target) header.target = *attributes.target;
      if (attributes.size) header.size = *attributes.size;
      attributes = {};
      add_tar_member(header, reader, writer);
    }
    reader.take(tar::padded(reader.position()) - reader.position());
  }
  // The compressor's checksum comes after the padding.
  writer.discard(bytes);
}

}  // namespace envctl::store
