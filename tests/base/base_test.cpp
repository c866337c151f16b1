#include <sys/stat.h>

#include <atomic>

#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "support/testing.hpp"

namespace envctl::testing {
namespace {

using namespace std::string_view_literals;

TEST(Text, GlobStarStaysWithinAPathPart) {
  EXPECT_TRUE(glob_match("nvidia/*/lib", "nvidia/cublas/lib"));
  EXPECT_FALSE(glob_match("nvidia/*", "nvidia/cublas/lib"));
  EXPECT_TRUE(glob_match("nvidia/**.so.?", "nvidia/cublas/lib/a.so.1"));
}

TEST(Text, DecodesWhatWindowsSaves) {
  EXPECT_EQ(decode_text("\xEF\xBB\xBFx\r\ny"), "x\ny");
  EXPECT_EQ(decode_text("\xFF\xFEx\0\xE9\0\r\0\n\0"sv), "xé\n");
  EXPECT_EQ(decode_text("\xFE\xFF\xD8\x3D\xDE\x00"sv), "\U0001F600");
}

TEST(Text, SuggestsOnlyNearMisses) {
  const Strings names{"megatron", "megablocks", "cpu"};
  EXPECT_EQ(closest("Megablokcs", names), "megablocks");
  EXPECT_EQ(closest("wandb", names), std::nullopt);
}

TEST(Text, FormatsAmounts) {
  EXPECT_EQ(human_bytes(1'440'000'000), "1.4 GB");
  EXPECT_EQ(counted(26410, "library"), "26,410 libraries");
  EXPECT_EQ(rough_duration(59), "under a minute");
  EXPECT_EQ(rough_duration(80), "about 1 minute");
  EXPECT_EQ(rough_duration(47 * 60UL), "about 45 minutes");
  EXPECT_EQ(rough_duration(140 * 60UL), "about 2.5 hours");
}

TEST(Files, WritingNeverGoesThroughAHardLink) {
  const TempFolder folder;
  write_file(folder.path() / "a/stored", "old");
  fs::create_hard_link(folder.path() / "a/stored", folder.path() / "linked");
  write_file(folder.path() / "linked", "new");
  EXPECT_EQ(read_file(folder.path() / "a/stored"), "old");
}

TEST(Files, RemovesReadOnlyTreesWithoutFollowingLinks) {
  const TempFolder folder;
  write_file(folder.path() / "outside/kept", "");
  write_file(folder.path() / "tree/sub/file", "");
  fs::create_symlink(folder.path() / "outside", folder.path() / "tree/link");
  ::chmod((folder.path() / "tree/sub").c_str(), 0555);
  remove_tree(folder.path() / "tree");
  EXPECT_THAT(list_folder(folder.path()), ElementsAre("outside"));
  EXPECT_TRUE(is_file(folder.path() / "outside/kept"));
}

TEST(Files, RefusesAFileOverTheLimit) {
  EXPECT_THAT(error_of([] { read_file("/dev/zero", 10'000); }), HasSubstr("limit of 10 kB"));
}

TEST(Files, ContainedNamesCannotClimb) {
  EXPECT_TRUE(is_contained("a/..b/c"));
  for (const char* name : {"", "/a", "a/../b", "a//b", "./a"}) EXPECT_FALSE(is_contained(name));
}

TEST(Errors, AFullQuotaIsNamed) {
  EXPECT_THAT(error_of([] { throw os_error("write", "/x", EDQUOT); }),
              AllOf(HasSubstr("`/x`"), HasSubstr("EDQUOT")));
}

TEST(Hash, MatchesTheStandardVector) {
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Process, PassesInputVariablesAndStatus) {
  const Outcome outcome = run({.argv = {"sh", "-c", "read x; echo $x $V; pwd >&2; exit 3"},
                               .variables = Variables{{"V", "b"}},
                               .folder = "/",
                               .input = "a\n"});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_EQ(outcome.out, "a b\n");
  EXPECT_EQ(outcome.err, "/\n");
}

TEST(Process, NamesAProgramThatCannotStart) {
  EXPECT_THAT(error_of([] { run({.argv = {"/no/such"}}); }), HasSubstr("cannot start `/no/such`"));
}

TEST(Parallel, RunsEachItemOnceAndRethrows) {
  std::atomic<size_t> sum = 0;
  parallel_for(100, [&](size_t i) { sum += i; }, 4);
  EXPECT_EQ(sum, 4950U);
  EXPECT_THAT(error_of([] { parallel_for(9, [](size_t) { throw Error("stop"); }, 4); }),
              HasSubstr("stop"));
}

}  // namespace
}  // namespace envctl::testing
