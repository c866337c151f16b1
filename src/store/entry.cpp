#include "store/entry.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace envctl::store {

const Member* Entry::find(std::string_view path) const {
  const auto found = std::ranges::lower_bound(members, path, std::less<>(), &Member::path);
  return found != members.end() && found->path == path ? &*found : nullptr;
}

uint64_t Entry::size() const {
  uint64_t total = 0;
  for (const Member& member : members) total += member.size;
  return total;
}

std::string dist_info_of(const Entry& wheel) {
  std::set<std::string_view> folders;
  for (const Member& member : wheel.members) {
    const auto [top, rest] = split_once(member.path, "/");
    if (top.ends_with(".dist-info") && !rest.empty()) folders.insert(top);
  }
  if (folders.size() != 1) {
    throw Error("a wheel must have one `.dist-info` directory, and this has {}", folders.size())
        .hint("rebuild the wheel, or use another release");
  }
  return std::string(*folders.begin());
}

}  // namespace envctl::store
