#include "base/toml_edit.hpp"
#include "project/lock.hpp"
#include "project/project.hpp"
#include "support/testing.hpp"

namespace envctl::testing {
namespace {

TEST(Gpu, EverySpellingGivesTheSameCapability) {
  for (const char* name : {"sm_80", "SM80", "80", "8.0", "a100", "NVIDIA A100-SXM4-80GB"}) {
    EXPECT_EQ(Gpu::parse(name).sm, 80) << name;
  }
  EXPECT_EQ(Gpu::parse("A10").sm, 86);
  EXPECT_EQ(Gpu::parse("rtx4090").sm, 89);
  EXPECT_THAT(error_of([] { Gpu::parse("H1000"); }), HasSubstr("did you mean `H100`"));
}

TEST(GpuCode, RunsWithinItsScope) {
  const auto runs = [](const char* code, int sm) { return GpuCode::parse(code).runs_on({sm}); };
  EXPECT_TRUE(runs("sm_86", 89));
  EXPECT_FALSE(runs("sm_86", 90));
  EXPECT_FALSE(runs("sm_100a", 103));
  EXPECT_TRUE(runs("sm_100f", 103));
  EXPECT_TRUE(runs("compute_80", 120));
  EXPECT_FALSE(runs("compute_100f", 120));
}

TEST(Target, JoinedFilesMergeToTheWeakestNode) {
  const TempFolder folder;
  Target a{.driver = Version::parse("580.65"), .glibc = Version::parse("2.28")};
  Target b{.driver = Version::parse("535.104.05"), .glibc = Version::parse("2.34")};
  a.add_gpus("H100");
  b.add_gpus("sm_80,9.0");
  write_file(folder.path() / "t", format_target_file(a) + format_target_file(b));
  const Target merged = read_target_file(folder.path() / "t");
  EXPECT_THAT(to_strings(merged.gpus), ElementsAre("sm_80", "sm_90"));
  EXPECT_EQ(merged.driver->str(), "535.104.05");
  EXPECT_EQ(merged.glibc->str(), "2.28");
}

TEST(Project, ForgivesSpellingButNotMeaning) {
  const Project project = parse_project(
      "Profile = 'MSAMP_sm89'\npackages = 'Wandb'\n[target]\nglibc = 2.30\ngpus = [8.9]", "p");
  EXPECT_THAT(project.request().lines(),
              ElementsAre("glibc 2.30", "gpu sm_89", "package wandb", "profile msamp-sm89"));
  EXPECT_THAT(error_of([] { parse_project("\npakages = []", "envctl.toml"); }),
              AllOf(HasSubstr("envctl.toml:2"), HasSubstr("did you mean `packages`")));
  EXPECT_THAT(error_of([] { parse_project("packages = [\n'a b']", "envctl.toml"); }),
              HasSubstr("envctl.toml:2: `a b` is not a requirement"));
  EXPECT_THAT(error_of([] { parse_project("format = 2\nnew = 1", "f"); }), HasSubstr("upgrade"));
}

constexpr std::string_view kLock = R"(format = 1
request = ["profile cuda"]
least-driver = "525.60.13"

[target]
gpus = ["sm_89"]

[[package]]
name = "torch"
version = "2.2.2"
source = "pypi"
file = "torch-2.2.2-py3-none-any.whl"
sha256 = "0000000000000000000000000000000000000000000000000000000000000000"
size = 7
depends = ['triton; os_name == "posix"', { spec = "nccl-api>=2.19", reason = "it calls `x`" }]
provides = ["cxx-abi 0"]
gpu-code = ["sm_90a", "compute_90"]
)";

TEST(Lock, FormatOneRoundTrips) {
  const Lock lock = parse_lock(kLock, "envctl.lock");
  EXPECT_EQ(lock.version_of("cxx-abi")->str(), "0");
  EXPECT_EQ(split_once(format_lock(lock), "\n").second, kLock);
}

TEST(Lock, AFileNameCannotLeaveTheMirror) {
  EXPECT_THAT(error_of([] { parse_lock(replace_all(kLock, "\"torch-2", "\"../torch-2"), "l"); }),
              HasSubstr("l:12: `file` must be a bare file name"));
}

std::string with_item(const char* text, const char* item) {
  TomlEditor editor(text, "t");
  editor.put_item("p", item, [&](const std::string& old) { return old[0] == item[0]; });
  return editor.text();
}

std::string without_item(const char* text, const char* item) {
  TomlEditor editor(text, "t");
  editor.remove_items("p", [&](const std::string& old) { return old == item; });
  return editor.text();
}

TEST(TomlEditor, AddsInTheListsOwnStyle) {
  EXPECT_EQ(with_item("p = ['é']  # c\n", "b"), "p = ['é', \"b\"]  # c\n");
  EXPECT_EQ(with_item("p = [\n    'a' # why\n]\n", "b"), "p = [\n    'a', # why\n    \"b\",\n]\n");
  EXPECT_EQ(with_item("p = ['a1', 'b'] # c", "a2"), "p = [\"a2\", 'b'] # c");
  EXPECT_EQ(with_item("x = 1\n[t]\ny = 2\n", "a"), "x = 1\np = [\n  \"a\",\n]\n[t]\ny = 2\n");
}

TEST(TomlEditor, RemovesAnItemWithItsComma) {
  EXPECT_EQ(without_item("p = ['a', 'b', 'c']", "b"), "p = ['a', 'c']");
  EXPECT_EQ(without_item("p = ['a', 'b']", "b"), "p = ['a']");
  EXPECT_EQ(without_item("p = [\n  'a', # why\n  'b',\n]", "a"), "p = [\n  'b',\n]");
}

TEST(TomlEditor, SetsAKeyInEveryFormOfTable) {
  for (const char* text :
       {"", "[t]\n", "[t]\nk = 1 # c\n[u]\n", "t = { j = 1 }", "t = {}", "t.j = 1"}) {
    TomlEditor editor(text, "f");
    editor.set("t", "k", "2");
    EXPECT_EQ(Toml::parse(editor.text(), "f").at("t").number("k"), 2U) << editor.text();
  }
}

}  // namespace
}  // namespace envctl::testing
