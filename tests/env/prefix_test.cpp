#include "env/prefix.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include "base/text.hpp"
#include "env/tree.hpp"
#include "support/testing.hpp"

namespace envctl::env {
namespace {

using namespace envctl::testing;
using namespace std::chrono_literals;

class Generations : public ::testing::Test {
 protected:
  Generation go_live(const std::string& program = "python") {
    TempFolder draft = prefix.draft();
    write_file(draft.path() / "envctl/run", launcher_bytes(), 0555);
    write_file(draft.path() / "bin" / program, "", 0555);
    Generation made = prefix.publish(std::move(draft));
    prefix.switch_to(made);
    return made;
  }

  Strings expired(Prefix::Clock::duration keep) const {
    Strings names;
    for (const Generation& each : prefix.expired(keep)) names.push_back(each.name);
    return names;
  }

  TempFolder temp;
  Prefix prefix{temp.path() / "env"};
};

TEST_F(Generations, StableLaunchersFollowTheLiveOne) {
  EXPECT_THAT(error_of([&] { prefix.live(); }), HasSubstr("envctl create"));
  const Generation first = go_live("old");
  go_live("new");
  EXPECT_THAT(list_folder(prefix.root() / "bin"), ElementsAre("activate", "new"));
  prefix.switch_to(first);
  EXPECT_EQ(prefix.live().name, "g1");
  EXPECT_THAT(list_folder(prefix.root() / "bin"), ElementsAre("activate", "old"));
  EXPECT_THAT(error_of([&] { prefix.generation("bin"); }), HasSubstr("g1, g2"));
}

TEST_F(Generations, OnlyOldUnpinnedOnesExpire) {
  const Generation first = go_live();
  prefix.pin(go_live());
  const Generation third = go_live();
  go_live();
  prefix.switch_to(third);
  EXPECT_THAT(expired(1h), IsEmpty());
  EXPECT_THAT(expired(0s), ElementsAre("g1"));
  prefix.remove(first);
  EXPECT_THAT(error_of([&] { prefix.remove(third); }), HasSubstr("live"));
  EXPECT_EQ(go_live().name, "g5");
  EXPECT_EQ(prefix.generations().size(), 4);
}

TEST_F(Generations, ADeadProcessesDraftIsClearedAndALiveOnesIsNot) {
  const TempFolder ours = prefix.draft();
  const pid_t child = ::fork();
  if (child == 0) {
    prefix.draft().keep();
    ::_exit(0);
  }
  ::waitpid(child, nullptr, 0);
  ASSERT_EQ(list_folder(prefix.root()).size(), 3);
  EXPECT_THAT(prefix.generations(), IsEmpty());
  prefix.draft();
  EXPECT_THAT(list_folder(prefix.root()), ElementsAre(ours.path().filename().native(), "format"));
}

TEST_F(Generations, RefusesOtherPeoplesFoldersAndNewerFormats) {
  write_file(prefix.root() / "bin/precious", "");
  EXPECT_THAT(error_of([&] { prefix.draft(); }), HasSubstr("not an environment"));
  write_file(prefix.root() / "format", "envctl prefix 2\n");
  EXPECT_THAT(error_of([&] { Prefix(prefix.root()).root(); }), HasSubstr("newer envctl"));
}

}  // namespace
}  // namespace envctl::env
