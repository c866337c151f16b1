#include <unistd.h>

#include "check/diagnose/context.hpp"

namespace envctl::check {

void diagnose_page_size(const Context& context) {
  if (context.subject.arch != Arch::aarch64) return;
  constexpr uint64_t kLargePage = 64 << 10;
  const auto own_page = static_cast<uint64_t>(::sysconf(_SC_PAGESIZE));
  for (const Use& use : context.simulation.uses) {
    const Loaded& object = *use.object;
    const uint64_t page = object.object().largest_page();
    if (page >= kLargePage || !goes_to_target(context, object)) continue;
    const bool fails_here = kHostArch == Arch::aarch64 && page < own_page;
    const std::string group = context.owners.group_of(object);
    context.report(
        Kind::bad_elf, group + " pages", fails_here ? use.need : std::max(use.need, Need::expected),
        object,
        {fmt::format("{} is linked for memory pages of at most {} KiB",
                     context.owners.describe(object), page >> 10),
         fails_here
             ? fmt::format("this node's kernel has pages of {} KiB", own_page >> 10)
             : "it will not load where `getconf PAGESIZE` gives 65536, as on most GH200 nodes"},
        fmt::format("install a newer build of `{}`, or link it with `-Wl,-z,max-page-size=65536`",
                    group));
  }
}

}  // namespace envctl::check
