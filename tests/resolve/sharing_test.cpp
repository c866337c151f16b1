#include "resolve/sharing.hpp"

#include "support/testing.hpp"

namespace envctl::testing {
namespace {

using resolve::Member;

// An environment that can have these releases of torch, and takes the first that it is allowed.
Member with_torches(const Strings& releases) {
  return {.solve = [releases](const resolve::Steering& steering) {
    for (const std::string& each : releases) {
      const Record torch{.name = "torch", .version = Version::parse(each)};
      const auto allows = [&](const Dependency& limit) {
        return torch.satisfies(limit.requirement);
      };
      if (std::ranges::all_of(steering.limits, allows)) return Lock{.packages = {torch}};
    }
    throw Error("no torch").with_kind(Error::Kind::conflict);
  }};
}

Strings torches_of(std::vector<Member> members) {
  resolve::solve_together(members, StackNames::builtin());
  Strings found;
  for (const Member& each : members)
    found.push_back(each.lock ? each.lock->version_of("torch")->str() : each.failure->what());
  return found;
}

TEST(Sharing, MeetsAtTheNewestReleaseThatAllHave) {
  EXPECT_THAT(torches_of({with_torches({"2.14", "2.12", "2.10", "2.9"}),
                          with_torches({"2.13", "2.11", "2.10", "2.9"})}),
              ElementsAre("2.10", "2.10"));
}

TEST(Sharing, StepsNobodyBackInVain) {
  EXPECT_THAT(torches_of({with_torches({"2.14", "2.12"}), with_torches({"2.13", "2.11"})}),
              ElementsAre("2.14", "2.13"));
}

TEST(Sharing, OneThatCannotFollowLeavesTheOthersTogether) {
  EXPECT_THAT(torches_of({with_torches({"2.14"}), with_torches({"2.12", "2.10"}),
                          with_torches({"2.10"}), with_torches({})}),
              ElementsAre("2.14", "2.10", "2.10", "no torch"));
}

TEST(Sharing, ALockThatServesKeepsItsTorch) {
  Member locked = with_torches({"2.14", "2.10"});
  locked.previous = locked.solve({});
  locked.freedom = Member::Freedom::follows;
  EXPECT_THAT(torches_of({locked, with_torches({"2.10"})}), ElementsAre("2.14", "2.10"));
}

}  // namespace
}  // namespace envctl::testing
