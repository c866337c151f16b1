#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <latch>

#include "build/job_server.hpp"
#include "build/schedule.hpp"
#include "support/testing.hpp"

namespace envctl::build {
namespace {

using namespace envctl::testing;

constexpr uint64_t kGigabyte = uint64_t{1} << 30;

Fd ask(const JobServer& server, const std::string& line) {
  Fd connection(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  server.socket().native().copy(address.sun_path, sizeof address.sun_path - 1);
  const auto* general = reinterpret_cast<const sockaddr*>(&address);
  EXPECT_EQ(::connect(connection.get(), general, sizeof address), 0);
  EXPECT_EQ(::write(connection.get(), (line + "\n").data(), line.size() + 1), line.size() + 1);
  return connection;
}

/// Waits for the answer: true to start, false if the server hangs up.
bool starts(const Fd& connection) {
  char byte = 0;
  return ::read(connection.get(), &byte, 1) == 1;
}

/// The server answers in order, so once it has refused a later request it has seen this one.
bool still_waits(const JobServer& server, const Fd& connection) {
  EXPECT_FALSE(starts(ask(server, "stranger job 1")));
  pollfd watched{connection.get(), POLLIN};
  return ::poll(&watched, 1, 20) == 0;
}

TEST(Jobs, TwoBuildsShareTheCores) {
  Reporter quiet;
  JobServer server({.cpus = 2, .memory = 64 * kGigabyte}, quiet);
  server.begin("a");
  server.begin("b");
  Fd first = ask(server, "a job 1");
  const Fd second = ask(server, "b probe 1");
  const Fd third = ask(server, "a job 1");
  EXPECT_TRUE(starts(first) && starts(second));
  EXPECT_TRUE(still_waits(server, third));
  first = Fd();
  EXPECT_TRUE(starts(third));
  EXPECT_EQ(server.end("a"), 2U);
  EXPECT_EQ(server.end("b"), 0U);
}

TEST(Jobs, OneTooLargeForTheMemoryRunsAloneAndIsNotOvertaken) {
  Reporter quiet;
  JobServer server({.cpus = 8, .memory = 4 * kGigabyte}, quiet);
  server.begin("a");
  Fd small = ask(server, "a job 1");
  Fd large = ask(server, "a job 6");
  const Fd later = ask(server, "a job 1");
  EXPECT_TRUE(starts(small));
  EXPECT_TRUE(still_waits(server, large) && still_waits(server, later));
  small = Fd();
  EXPECT_TRUE(starts(large));
  EXPECT_TRUE(still_waits(server, later));
  large = Fd();
  EXPECT_TRUE(starts(later));
}

TEST(Schedule, IndependentBuildsOverlapAndTheirUserComesAfter) {
  std::latch both_running(2);
  std::atomic<int> ended = 0;
  int ended_before_last = 0;
  const auto work = [&](size_t i) {
    if (i == 2) ended_before_last = ended;
    if (i != 2) both_running.arrive_and_wait();
    ++ended;
  };
  run_in_dependency_order(3, [](size_t i, size_t) { return i == 2; }, work, 3, {});
  EXPECT_EQ(ended_before_last, 2);
}

TEST(Schedule, AFailureStopsTheOthersAndIsTheOneReported) {
  const std::stop_source stop;
  std::latch both_running(2);
  const auto work = [&](size_t i) {
    ASSERT_NE(i, 2U);
    both_running.arrive_and_wait();
    if (i == 1) throw Error("the cause");
    while (!stop.stop_requested()) std::this_thread::yield();
    throw Error("was stopped");
  };
  const auto needs = [](size_t i, size_t) { return i == 2; };
  EXPECT_THAT(error_of([&] { run_in_dependency_order(3, needs, work, 3, stop); }),
              HasSubstr("the cause"));
}

}  // namespace
}  // namespace envctl::build
