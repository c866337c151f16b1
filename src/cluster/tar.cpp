#include "cluster/tar.hpp"

#include <array>

#include "base/tar_header.hpp"

namespace envctl::cluster {
namespace {

constexpr std::array<char, 2 * tar::kBlock> kEndOfArchive{};

}  // namespace

TarLayout::TarLayout(std::span<const Member> members) : members_(members), starts_{0} {
  starts_.reserve(members.size() + 1);
  for (size_t i = 0; i < members.size(); ++i)
    starts_.push_back(offset_of(i) + tar::padded(members[i].size));
}

uint64_t TarLayout::size() const {
  return starts_.back() + kEndOfArchive.size();
}

uint64_t TarLayout::offset_of(size_t member) const {
  return starts_[member] + tar::header_size(members_[member].path, target_of(members_[member]));
}

std::string_view TarLayout::target_of(const Member& member) const {
  if (member.kind != Member::Kind::link) return "";
  return members_[member.original].path;
}

std::string TarLayout::header_of(const Member& member) const {
  const bool is_link = member.kind == Member::Kind::link;
  const tar::Type type = member.has_bytes() ? tar::Type::file
                         : is_link          ? tar::Type::hard_link
                                            : tar::Type::directory;
  return tar::header(type, member.path, (is_link ? members_[member.original] : member).mode(),
                     member.size, target_of(member));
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
    framing(offset + member.size, zeros.substr(0, tar::padded(member.size) - member.size));
  }
  framing(starts_.back(), zeros);
}

}  // namespace envctl::cluster
