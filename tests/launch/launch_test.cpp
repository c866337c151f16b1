#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "launch/activation.hpp"
#include "launch/cpu.hpp"
#include "launch/node.hpp"
#include "launch/plan.hpp"
#include "launch/project.hpp"
#include "support/elf_writer.hpp"
#include "support/testing.hpp"

namespace envctl::launch {
namespace {

using namespace envctl::testing;

Environment variables_of(std::initializer_list<std::pair<std::string, std::string>> pairs) {
  Environment variables;
  for (const auto& [name, value] : pairs) variables.set(name, value);
  return variables;
}

// An ELF file that is one segment of `type`, holding `text`.
std::string one_segment(uint32_t type, const std::string& text) {
  constexpr size_t kStart = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr);
  const Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                          .e_machine = machine::kElf,
                          .e_phoff = sizeof(Elf64_Ehdr),
                          .e_phnum = 1};
  const Elf64_Phdr segment{.p_type = type, .p_offset = kStart, .p_filesz = text.size()};
  std::string bytes(kStart, '\0');
  std::memcpy(bytes.data(), &header, sizeof header);
  std::memcpy(&bytes[sizeof header], &segment, sizeof segment);
  return bytes + text;
}

TEST(Words, ComparesVersionsByNumber) {
  EXPECT_TRUE(is_older("2.9", "2.17"));
  EXPECT_TRUE(is_older("535.54.03", "535.104.05"));
  EXPECT_FALSE(is_older("535.104.05", "535.104.5"));
  EXPECT_FALSE(is_older("2.17", ""));
}

TEST(Words, FindsTheWayBetweenPaths) {
  EXPECT_EQ(relative_path("a/b/c", "a/lib/x.so"), "../../lib/x.so");
  EXPECT_EQ(relative_path("lib", "lib"), ".");
  EXPECT_FALSE(is_under("lib64/x", "lib"));
}

TEST(Config, SurvivesAwkwardTextAndRefusesEveryCut) {
  const Config config{
      .library_folders = {"lib", "a b:c"},
      .settings = {{"X", "tab\there\nand \\n", true}, {"Y", ""}},
      .programs =
          {{"bin/x", Program::Kind::script, "programs/x", "bin/python", "", {{"Z", "own"}}}},
      .uses_gpu = true,
      .least_driver = "525.60.13"};
  const std::string text = format_config(config);
  EXPECT_EQ(parse_config(text).config, config);
  for (size_t size = 0; size < text.size(); ++size) {
    EXPECT_NE(parse_config(text.substr(0, size)).error, "") << size;
  }
  EXPECT_THAT(parse_config("envctl-loader\t2\nend\n").error, HasSubstr("newer envctl"));
}

TEST(Activation, ForcesSomeSettingsAndLetsTheUserKeepOthers) {
  Environment variables = variables_of({{"CC", "icc"}, {"CACHE", "/mine"}, {"PATH", "/usr/bin"}});
  activate(variables, {"bin"},
           {{"CC", "{prefix}/bin/gcc", true}, {"CACHE", "{cache}/x"}, {"CUDA", "{driver}"}},
           {"/g1", "/tmp/c"});
  EXPECT_EQ(variables.get("CC"), "/g1/bin/gcc");
  EXPECT_EQ(variables.get("CACHE"), "/mine");
  EXPECT_EQ(variables.get("CUDA"), "");
  EXPECT_EQ(variables.get("PATH"), "/g1/bin:/usr/bin");
}

TEST(Activation, ANestedStartRedoesOursAndKeepsWhatTheUserSetSince) {
  const std::vector<Setting> settings{{"CC", "{prefix}/gcc", true}, {"CACHE", "{cache}"}};
  Environment variables = variables_of({{"PATH", "/usr/bin"}});
  activate(variables, {"bin"}, settings, {"/g1", "/login"});
  variables.set("CC", "ccache gcc");
  activate(variables, {"bin"}, settings, {"/g1", "/node"});
  EXPECT_EQ(variables.get("CACHE"), "/node");
  EXPECT_EQ(variables.get("CC"), "ccache gcc");

  activate(variables, {"bin"}, {}, {"/g2", "/node"});
  EXPECT_EQ(variables.get("CACHE"), "");
  EXPECT_EQ(variables.get("PATH"), "/g2/bin:/usr/bin");
}

TEST(Activation, DropsOtherPythonsButNotSourceFolders) {
  Environment variables = variables_of(
      {{"PYTHONHOME", "/opt"},
       {"PYTHONPATH",
        "/src:/opt/lib/python3.9/site-packages/:/g1/site-packages:/x/dist-packages/e.egg"}});
  drop_foreign_python(variables, "/g1");
  EXPECT_THAT(variables.entries(), ElementsAre("PYTHONPATH=/src:/g1/site-packages"));
}

TEST(Scratch, PassesOverFoldersThatOthersCouldHavePlanted) {
  const TempFolder temp;
  const std::string own = fmt::format("{}/envctl-{}", temp.path(), ::geteuid());
  const Environment variables = variables_of({{"TMPDIR", temp.path().native()}});
  fs::create_symlink(temp.path(), own);
  EXPECT_NE(scratch_folder(variables), own);
  remove_tree(own);
  EXPECT_EQ(scratch_folder(variables), own);
  ::chmod(own.c_str(), 0777);
  EXPECT_NE(scratch_folder(variables), own);
  ::chmod(own.c_str(), 0700);
  ::chmod(temp.path().c_str(), 0777);
  EXPECT_NE(scratch_folder(variables), own);
}

class Planning : public ::testing::Test {
 protected:
  void SetUp() override {
    start.host = {at("ld.so.cache"), at("nvidia-version"), {at("usual")}};
    write_file(at("g1/programs/python"), one_segment(PT_INTERP, at("ld.so")));
    set_loader("--argv0 stable release version 2.36.");
  }

  std::string at(const std::string& path) const { return (home / path).native(); }
  void set_loader(const std::string& text) { write_file(at("ld.so"), one_segment(PT_LOAD, text)); }
  void set_kernel(const std::string& version) {
    write_file(at("nvidia-version"), "NVRM version: NVIDIA UNIX x86_64 Kernel Module  " + version +
                                         "  Sat Aug 19\nGCC version:  gcc version 11.4.0\n");
  }
  void add_driver(const std::string& folder, const std::string& version) {
    write_file(at(folder + "/libcuda.so." + version), write_elf({.soname = "libcuda.so.1"}));
    fs::create_symlink("libcuda.so." + version, at(folder + "/libcuda.so.1"));
  }
  void add_stub(const std::string& folder) {
    write_file(
        at(folder + "/libcuda.so.1"),
        write_elf({.soname = "libcuda.so.1", .payload = std::string(machine::kReturns34[0])}));
  }
  Plan plan() const { return make_plan(start, config, &python); }

  TempFolder temp;
  Path home = fs::canonical(temp.path());
  Start start{.root = at("g1")};
  Config config{.library_folders = {"lib"}, .uses_gpu = true};
  Program python{"bin/python", Program::Kind::python, "programs/python"};
};

TEST_F(Planning, SearchesTheGenerationThenTheDriverThenTheUsersPath) {
  set_kernel("535.104.05");
  add_stub("toolkit");
  add_driver("compat", "520.61.05");
  add_driver("real", "535.104.05");
  write_file(at("ld.so.cache"),
             fmt::format("glibc-ld.so.cache{0}{1}/libcuda.so.1{0}", '\0', at("real")));
  start.variables.set("LD_LIBRARY_PATH", at("toolkit") + ":" + at("compat"));
  EXPECT_THAT(plan().library_path,
              ElementsAre(at("g1/lib"), at("real"), at("toolkit"), at("compat")));
  EXPECT_EQ(plan().driver.rejected.size(), 2);
}

TEST_F(Planning, TheDriversFolderDoesNotHideTheSitesLibraries) {
  add_driver("usual", "535.104.05");
  write_file(at("usual/libfabric.so.1"), "");
  write_file(at("usual/libnvidia-ml.so.1"), "");
  start.scratch = home.native();
  EXPECT_THAT(list_folder(plan().library_path.at(1)),
              ElementsAre("libcuda.so", "libcuda.so.1", "libnvidia-ml.so.1"));
}

TEST_F(Planning, AStubIsHiddenOnANodeWithNoDriver) {
  add_stub("site");
  start.variables.set("LD_LIBRARY_PATH", at("site"));
  EXPECT_THAT(plan().library_path,
              ElementsAre(at("g1/lib"), resolve(start.root, kNoDriverFolder), at("site")));
}

TEST(Hints, NameTheEnvironmentOfAPrefix) {
  EXPECT_EQ(command_for("create", "/p/.envctl/envs/dev"), "envctl create --env dev");
  EXPECT_EQ(command_for("create", "/p/.envctl"), "envctl create");
  EXPECT_EQ(command_for("create", "/scratch/envs/dev"), "envctl create");
}

TEST_F(Planning, RefusesAnOldDriverUnlessCompatServesItsBranch) {
  config.least_driver = "525.60.13";
  set_kernel("510.47.03");
  add_driver("usual", "510.47.03");
  EXPECT_THAT(plan().refusal, AllOf(HasSubstr("510.47.03"), HasSubstr("525.60.13")));

  add_driver("g1/compat", "530.30.02");
  config.compat_folder = "compat";
  config.compat_branches = {"470"};
  EXPECT_NE(plan().refusal, "");
  config.compat_branches = {"470", "510"};
  EXPECT_EQ(plan().refusal, "");
  EXPECT_THAT(plan().library_path, ElementsAre(at("g1/lib"), at("g1/compat"), at("usual")));
}

TEST_F(Planning, CompatIsNotUsedOverANewerDriver) {
  set_kernel("550.54.15");
  add_driver("usual", "550.54.15");
  add_driver("g1/compat", "530.30.02");
  config.compat_folder = "compat";
  EXPECT_EQ(plan().driver.folder(), at("usual"));
}

TEST_F(Planning, RefusesAMissingPreload) {
  config.preload = {"libshim.so"};
  EXPECT_THAT(plan().refusal, HasSubstr("libshim.so"));
  write_file(at("g1/lib/libshim.so"), write_elf({}));
  EXPECT_EQ(plan().refusal, "");
}

TEST_F(Planning, DropsPreloadsBySonameWhateverTheFileIsCalled) {
  write_file(resolve(start.root, kSonamesFile), "libnccl.so.2\n");
  write_file(at("renamed.so"), write_elf({.soname = "libnccl.so.2"}));
  write_file(at("darshan.so"), write_elf({.soname = "libdarshan.so"}));
  start.variables.set("LD_PRELOAD", at("renamed.so") + " " + at("darshan.so"));
  EXPECT_EQ(plan().variables.get("LD_PRELOAD"), at("darshan.so"));
}

TEST_F(Planning, UsesThePrivateGlibcOnlyWhereItIsNeeded) {
  if (!cpu_runs_private_glibc()) GTEST_SKIP() << "the private glibc needs AVX2";
  config.least_glibc = "2.28";
  set_loader("an old loader");
  EXPECT_THAT(plan().refusal, HasSubstr("--argv0"));

  config.glibc_folder = "glibc";
  config.glibc_version = "2.39";
  EXPECT_EQ(plan().loader, at(std::string("g1/glibc/") + machine::kLoaderFile));
  EXPECT_EQ(plan().library_path.front(), at("g1/glibc"));
  set_loader("--argv0 stable release version 2.28.");
  EXPECT_FALSE(plan().private_glibc);
  config.least_glibc = "2.34";
  EXPECT_TRUE(plan().private_glibc);
}

}  // namespace
}  // namespace envctl::launch
