#include "store/index.hpp"

#include "base/files.hpp"
#include "store/reader.hpp"

namespace envctl::store {
namespace {

constexpr std::string_view kIndexMagic = "envctl index 1\n";
constexpr uint64_t kMaxIndexBytes = 1 << 30;

void put_number(std::string& out, uint64_t value, size_t width) {
  out.append(reinterpret_cast<const char*>(&value), width);
}

}  // namespace

bool has_index_magic(std::string_view bytes) {
  return bytes.starts_with(kIndexMagic);
}

std::string format_index(std::span<const Member> members) {
  std::string out(kIndexMagic);
  for (const Member& member : members) {
    put_number(out, static_cast<uint64_t>(member.type), 1);
    put_number(out, static_cast<uint64_t>(member.content), 1);
    put_number(out, member.executable ? 1 : 0, 1);
    put_number(out, member.size, 8);
    put_number(out, member.hash, 8);
    put_number(out, member.modified, 8);
    for (const std::string* text : {&member.path, &member.detail}) {
      put_number(out, text->size(), 4);
      out += *text;
    }
  }
  put_number(out, hash_content(out), 8);
  return out;
}

std::optional<std::vector<Member>> parse_index(std::string_view bytes) {
  if (bytes.size() < kIndexMagic.size() + 8 || !has_index_magic(bytes)) return std::nullopt;
  const std::string_view body = bytes.substr(0, bytes.size() - 8);
  if (Fields(bytes.substr(body.size())).number(8) != hash_content(body)) return std::nullopt;
  std::vector<Member> members;
  try {
    for (Fields fields(body.substr(kIndexMagic.size())); fields.left() > 0;) {
      Member& member = members.emplace_back();
      member.type = static_cast<Member::Type>(fields.number(1));
      member.content = static_cast<Member::Content>(fields.number(1));
      member.executable = fields.number(1) != 0;
      member.size = fields.number(8);
      member.hash = fields.number(8);
      member.modified = static_cast<int64_t>(fields.number(8));
      member.path = fields.text(fields.number(4));
      member.detail = fields.text(fields.number(4));
    }
  } catch (const Error&) {
    return std::nullopt;
  }
  return members;
}

std::optional<Entry> read_entry(const Path& folder) {
  std::optional<std::string> bytes;
  try {
    bytes = read_file_if_exists(folder / "index", kMaxIndexBytes);
  } catch (const Error& error) {
    if (error.code() != EACCES && error.code() != ESTALE) throw;
  }
  auto members = bytes ? parse_index(*bytes) : std::nullopt;
  if (!members) return std::nullopt;
  return Entry{
      .key = folder.filename().native(), .root = folder / "files", .members = std::move(*members)};
}

}  // namespace envctl::store
