#include "store/zip_directory.hpp"

#include "store/limits.hpp"

namespace envctl::store {
namespace {

constexpr std::string_view kDirectoryMark = "PK\1\2";
constexpr std::string_view kEndMark = "PK\5\6";
constexpr std::string_view kEnd64Mark = "PK\6\6";
constexpr std::string_view kLocatorMark = "PK\6\7";
constexpr size_t kEndBytes = 22;
constexpr size_t kEnd64Bytes = 56;
constexpr size_t kLocatorBytes = 20;
constexpr uint64_t kOverflowed = 0xffffffff;
constexpr uint64_t kMaxDirectoryBytes = 256 << 20;

// The fields that both kinds of header have, from the flags to the size. Returns the flags.
uint64_t read_shared_fields(Fields& fields, ZipMember& member) {
  const uint64_t flags = fields.number(2);
  if ((flags & 1) != 0) throw malformed("it is encrypted");
  member.method = fields.number(2);
  fields.text(4);
  member.crc = fields.number(4);
  member.packed_size = fields.number(4);
  member.size = fields.number(4);
  return flags;
}

// Zip64's extra field holds only the values that overflowed, in this order.
bool widen(std::string_view extras, std::initializer_list<uint64_t*> values) {
  for (Fields fields(extras); fields.left() >= 4;) {
    const uint64_t kind = fields.number(2);
    const uint64_t size = fields.number(2);
    Fields extra(fields.text(std::min<uint64_t>(size, fields.left())));
    if (kind != 1) continue;
    for (uint64_t* value : values) {
      if (*value == kOverflowed) *value = extra.number(8);
    }
    return true;
  }
  return false;
}

ZipMember read_directory_row(Reader& reader) {
  Fields fields(reader.take(46).substr(8));
  ZipMember member;
  read_shared_fields(fields, member);
  const uint64_t name_size = fields.number(2);
  const uint64_t extras_size = fields.number(2);
  const uint64_t comment_size = fields.number(2);
  fields.text(6);
  member.executable = (fields.number(2) & 0111) != 0;
  member.offset = fields.number(4);
  member.name = reader.take(name_size);
  widen(reader.take(extras_size), {&member.size, &member.packed_size, &member.offset});
  reader.take(comment_size);
  return member;
}

struct ZipEnd {
  uint64_t count = 0;
  uint64_t directory = 0;
};

ZipEnd read_zip_end(Reader& reader) {
  std::optional<ZipEnd> wide;
  if (reader.is_at(kEnd64Mark)) {
    Fields fields(reader.take(kEnd64Bytes + kLocatorBytes).substr(4));
    if (fields.number(8) != kEnd64Bytes - 12) throw malformed("its Zip64 record has extensions");
    fields.text(20);
    wide.emplace().count = fields.number(8);
    fields.text(8);
    wide->directory = fields.number(8);
  }
  if (!reader.is_at(kEndMark)) throw malformed("it is not a zip file, or is truncated");
  Fields fields(reader.take(kEndBytes).substr(10));
  ZipEnd end{.count = fields.number(2)};
  fields.text(4);
  end.directory = fields.number(4);
  reader.take(fields.number(2));
  for (auto rest = reader.peek(); !rest.empty(); rest = reader.peek()) {
    if (rest.find_first_not_of('\0') != std::string_view::npos) {
      throw malformed("it has extra data after its end");
    }
    reader.consume(rest.size());
  }
  return wide.value_or(end);
}

}  // namespace

LocalHeader read_local_header(Reader& reader) {
  LocalHeader header{.member = {.offset = reader.position()}};
  if (!reader.is_at(kZipLocalMark)) throw malformed("its directory points to no member");
  Fields fields(reader.take(30).substr(6));
  header.deferred = (read_shared_fields(fields, header.member) & 8) != 0;
  const uint64_t name_size = fields.number(2);
  const uint64_t extras_size = fields.number(2);
  header.member.name = reader.take(name_size);
  header.zip64 = widen(reader.take(extras_size), {&header.member.size, &header.member.packed_size});
  return header;
}

std::vector<ZipMember> read_zip_directory(Reader& reader) {
  const uint64_t start = reader.position();
  std::vector<ZipMember> members;
  while (reader.is_at(kDirectoryMark)) {
    members.push_back(read_directory_row(reader));
    if (members.size() > kMaxMembers || reader.position() - start > kMaxDirectoryBytes) {
      throw malformed(fmt::format("its directory exceeds the limit of {} files", kMaxMembers));
    }
  }
  const ZipEnd end = read_zip_end(reader);
  if (end.count != members.size() || end.directory != start) {
    throw malformed("its end record does not match its directory");
  }
  std::ranges::stable_sort(members, {}, &ZipMember::offset);
  return members;
}

uint64_t find_zip_directory(fetch::FileStream& file) {
  const uint64_t length = std::min<uint64_t>(file.size(), fetch::kChunkBytes);
  file.select(file.size() - length, file.size());
  Reader reader(file);
  const std::string_view tail = reader.take(length);
  const size_t end = tail.rfind(kEndMark);
  if (end == std::string_view::npos) throw malformed("it is not a zip file, or is truncated");
  const bool wide = end >= kEnd64Bytes + kLocatorBytes &&
                    tail.substr(end - kLocatorBytes).starts_with(kLocatorMark);
  if (wide) return Fields(tail.substr(end - kLocatorBytes - 8)).number(8);
  Fields fields(tail.substr(end));
  fields.text(16);
  return fields.number(4);
}

}  // namespace envctl::store
