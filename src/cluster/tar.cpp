// GNU's dialect, which GNU tar, BusyBox, libarchive and Python all read.

#include "cluster/tar.hpp"

#include <array>
#include <numeric>

namespace envctl::cluster {
namespace {

constexpr uint64_t kBlock = 512;
constexpr std::array<char, 2 * kBlock> kEndOfArchive{};
constexpr size_t kNameField = 100;
// 2000-01-01, since some tools take a date of 0 for a fault.
constexpr uint64_t kDate = 946'684'800;

uint64_t padded(uint64_t size) {
  return (size + kBlock - 1) / kBlock * kBlock;
}

// Octal and a NUL; a size of 8 GiB or more is in base 256.
void put_number(std::span<char> field, uint64_t value) {
  const bool fits = value >> (3 * (field.size() - 1)) == 0;
  for (size_t i = field.size() - (fits ? 1 : 0); i-- > 0; value >>= fits ? 3 : 8)
    field[i] = static_cast<char>(fits ? '0' + value % 8 : value % 256);
  if (!fits) field[0] = '\x80';
}

void append_block(std::string& out, std::string_view name, char type, uint64_t mode, uint64_t size,
                  std::string_view target) {
  std::array<char, kBlock> block{};
  const auto field = [&](size_t at, size_t length) { return std::span(block).subspan(at, length); };
  name.copy(block.data(), kNameField);
  put_number(field(100, 8), mode);
  put_number(field(108, 8), 0);
  put_number(field(116, 8), 0);
  put_number(field(124, 12), size);
  put_number(field(136, 12), kDate);
  block[156] = type;
  target.copy(&block[157], kNameField);
  std::string_view("ustar  ").copy(&block[257], 7);
  // The checksum counts its own field as spaces.
  const unsigned sum = std::accumulate(
      block.begin(), block.end(), 8U * ' ',
      [](unsigned total, char byte) { return total + static_cast<unsigned char>(byte); });
  put_number(field(148, 7), sum);
  block[155] = ' ';
  out.append(block.data(), block.size());
}

uint64_t long_name_size(std::string_view name) {
  return name.size() <= kNameField ? 0 : kBlock + padded(name.size() + 1);
}

void append_long_name(std::string& out, char type, std::string_view name) {
  if (long_name_size(name) == 0) return;
  append_block(out, "././@LongLink", type, 0, name.size() + 1, "");
  out.append(name).resize(padded(out.size() + 1));
}

}  // namespace

TarLayout::TarLayout(std::span<const Member> members) : members_(members), starts_{0} {
  starts_.reserve(members.size() + 1);
  for (size_t i = 0; i < members.size(); ++i)
    starts_.push_back(offset_of(i) + padded(members[i].size));
}

uint64_t TarLayout::size() const {
  return starts_.back() + kEndOfArchive.size();
}

uint64_t TarLayout::offset_of(size_t member) const {
  return starts_[member] + long_name_size(target_of(members_[member])) +
         long_name_size(members_[member].path) + kBlock;
}

std::string_view TarLayout::target_of(const Member& member) const {
  if (member.kind != Member::Kind::link) return "";
  return members_[member.original].path;
}

std::string TarLayout::header_of(const Member& member) const {
  const bool is_link = member.kind == Member::Kind::link;
  const char type = member.has_bytes() ? '0' : is_link ? '1' : '5';
  std::string header;
  append_long_name(header, 'K', target_of(member));
  append_long_name(header, 'L', member.path);
  append_block(header, member.path, type, (is_link ? members_[member.original] : member).mode(),
               member.size, target_of(member));
  return header;
}

void TarLayout::walk(uint64_t start, std::span<char> piece, const FramingVisitor& on_framing,
                     const std::function<void(const Slice&)>& on_file) const {
  const uint64_t end = start + piece.size();
  const auto part = [&](uint64_t from, uint64_t size) {
    const uint64_t first = std::clamp(from, start, end);
    return piece.subspan(first - start, std::clamp(from + size, start, end) - first);
  };
  const auto framing = [&](uint64_t from, std::string_view text) {
    const std::span<char> bytes = part(from, text.size());
    if (!bytes.empty()) on_framing(bytes, text.substr(std::max(from, start) - from, bytes.size()));
  };
  const std::string_view zeros(kEndOfArchive.data(), kEndOfArchive.size());

  auto i = static_cast<size_t>(std::ranges::upper_bound(starts_, start) - starts_.begin() - 1);
  for (; i < members_.size() && starts_[i] < end; ++i) {
    const Member& member = members_[i];
    const uint64_t offset = offset_of(i);
    framing(starts_[i], header_of(member));
    const std::span<char> bytes = part(offset, member.size);
    if (!bytes.empty() || (member.has_bytes() && member.size == 0 && offset <= end))
      on_file({i, std::max(offset, start) - offset, bytes});
    framing(offset + member.size, zeros.substr(0, padded(member.size) - member.size));
  }
  framing(starts_.back(), zeros);
}

}  // namespace envctl::cluster
