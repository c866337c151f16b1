#include "base/lock.hpp"

#include <sys/wait.h>

#include <csignal>

#include "base/text.hpp"
#include "store/faults.hpp"
#include "support/testing.hpp"

namespace envctl {
namespace {

using namespace envctl::testing;

class Locks : public ::testing::Test {
 protected:
  TempFolder folder_;
  Path path_ = folder_.path() / "lock";
};

TEST_F(Locks, ExcludeAndLeaveNothing) {
  {
    const FileLock lock = FileLock::acquire(path_);
    EXPECT_FALSE(FileLock::try_acquire(path_));
  }
  EXPECT_THAT(list_folder(folder_.path()), IsEmpty());
}

TEST_F(Locks, RacingProcessesLoseNoUpdate) {
  const Path counter = folder_.path() / "counter";
  write_file(counter, "");
  std::vector<pid_t> children(8);
  for (pid_t& child : children) {
    child = in_child([&] {
      for (int round = 0; round < 25; ++round) {
        const FileLock lock = FileLock::acquire(path_);
        write_file(counter, read_file(counter) + "x");
      }
    });
  }
  for (const pid_t child : children) EXPECT_TRUE(succeeds(child));
  EXPECT_EQ(read_file(counter).size(), 200U);
}

TEST_F(Locks, AKilledHolderIsReplacedAtOnceEvenBeforeItIsReaped) {
  const pid_t child = in_child([&] {
    const FileLock lock = FileLock::acquire(path_);
    ::raise(SIGKILL);
  });
  siginfo_t ended{};
  ::waitid(P_PID, child, &ended, WEXITED | WNOWAIT);
  EXPECT_EQ(list_folder(path_ / "held").size(), 1U);
  EXPECT_TRUE(FileLock::try_acquire(path_));
  EXPECT_FALSE(succeeds(child));
}

TEST_F(Locks, AReusedProcessNumberIsNotTheHolder) {
  const std::string name = owner_name();
  const auto parts = split(name, '-');
  write_file(path_ / "held" / fmt::format("{}-{}-1-{}", parts[0], parts[1], parts[3]), "");
  EXPECT_TRUE(FileLock::try_acquire(path_));
}

TEST_F(Locks, AFileThatNamesNoHolderIsNeverRemoved) {
  const Path notes = path_ / "held/notes";
  write_file(notes, "mine");
  fs::last_write_time(notes, 1000);
  EXPECT_FALSE(FileLock::try_acquire(path_));
  EXPECT_EQ(read_file(notes), "mine");
}

TEST_F(Locks, AHolderOnAnotherNodeCountsUntilItFallsSilent) {
  const Path owner = path_ / "held" / owner_on_another_node(1);
  write_file(owner, "");
  EXPECT_FALSE(FileLock::try_acquire(path_));
  fs::last_write_time(owner, ::time(nullptr) - 7200);
  EXPECT_TRUE(FileLock::try_acquire(path_));
}

}  // namespace
}  // namespace envctl
