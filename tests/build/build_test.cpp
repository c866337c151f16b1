#include "build/archive.hpp"
#include "build/diagnose.hpp"
#include "build/git.hpp"
#include "build/gpus.hpp"
#include "build/inputs.hpp"
#include "build/scrub.hpp"
#include "build/source_info.hpp"
#include "store/store.hpp"
#include "support/testing.hpp"

namespace envctl::build {
namespace {

using namespace envctl::testing;

FileTree tree_with(const Path& folder, const StringMap& files) {
  for (const auto& [name, text] : files) write_file(folder / name, text);
  return FileTree::of_checkout(folder);
}

Strings paths_in(const FileTree& tree) {
  Strings paths;
  for (const FileTree::Item& item : tree.items) paths.push_back(item.path);
  return paths;
}

TEST(Recipe, SurvivesTheLockAndLeavesOtherBracesAlone) {
  const Recipe recipe = read_recipe(Toml::parse(R"(
      requires = ["cmake<4"]
      job-memory-gb = 3
      patch = [{ files = "a.py", from = "f'{x}'\n", to = "f'{x}{cpu}' ${jobs}" }]
      step = [{ folder = "./" }, { kind = "make", folder = "src/", arguments = ["A={site}"] }]
      install = [{ from = "*.so", to = "." }])",
                                                "test"));
  TomlWriter out;
  write_recipe(out, "recipe", recipe);
  EXPECT_EQ(read_recipe(Toml::parse(out.str(), "lock").at("recipe")), recipe);
  EXPECT_EQ(recipe.steps[1].folder, "src");
  EXPECT_EQ(fill_placeholders(recipe.patches[0].to, [](auto) { return "v3"; }), "f'{x}v3' ${jobs}");
}

TEST(Gpus, AreLoweredToWhatNvccKnows) {
  EXPECT_EQ(spell_gpus(nvcc_architectures({{80}, {86}, {89}}, "sm_80\nsm_86\nsm_87\n"), "{0}.{1}"),
            "8.0;8.6");
  EXPECT_EQ(spell_gpus(nvcc_architectures({{103}, {121}}, "sm_90 sm_100 sm_101 sm_120"), "{0}{1}"),
            "100;120");
  EXPECT_THAT(error_of([] { nvcc_architectures({{90}}, "sm_80 sm_86"); }), HasSubstr("sm_90"));
}

TEST(Scrub, SearchPathsLoseTheBuildsFolders) {
  const BuildPaths paths{{"/store/scratch/env"}, {"/tmp/work-123456"}};
  const auto portable = [&](std::string_view text) {
    return portable_search_path(text, paths, "lib/site/a");
  };
  EXPECT_EQ(portable("/store/scratch/env/lib:/tmp/work-123456/b::$ORIGIN/x:/opt/mpi"),
            "$ORIGIN/../..:$ORIGIN/x:/opt/mpi");
  EXPECT_EQ(portable("/tmp/work-123456"), "$ORIGIN");
  EXPECT_EQ(portable("/store/scratch/envy"), "/store/scratch/envy");

  std::string bytes = "at /tmp/work-123456/a.cu";
  EXPECT_TRUE(scrub(bytes, paths, std::nullopt));
  EXPECT_EQ(bytes, "at /nonexistent/////a.cu");
}

TEST(Diagnose, QuotesTheCauseRatherThanItsConsequences) {
  const auto said = [](std::string_view output) {
    return error_of([&] { throw step_failure("it", 1, output, "log"); });
  };
  EXPECT_THAT(said("[1/2] c++ -Werror a.cpp\nFAILED: a.o\na.cu(3): error: no `x`\n  x;\n"
                   "ninja: build stopped\nTraceback\nRuntimeError: Error compiling objects\n"),
              AllOf(HasSubstr("no `x`"), Not(HasSubstr("Runtime")), Not(HasSubstr("Werror"))));
  EXPECT_THAT(said("Traceback\n  File x\nModuleNotFoundError: No module named 'y'\n"),
              AllOf(HasSubstr("named 'y'"), HasSubstr("add the missing"), Not(HasSubstr("File"))));
  EXPECT_THAT(said("g++: fatal error: Killed signal terminated program cc1plus\n"),
              HasSubstr("ENVCTL_JOBS=1"));
}

TEST(FileTree, ACheckoutHasNoLeftoversAndItsArchiveHasItsHash) {
  const TempFolder folder;
  const Path root = folder.path() / "source";
  const std::string deep = std::string(90, 'd') + "/" + std::string(90, 'f');
  tree_with(root, {{"build/rules.mk", "kept"},
                   {"build/lib.linux-x86_64/a.py", ""},
                   {"a.egg-info/PKG-INFO", ""},
                   {".envctl/current", ""},
                   {"envctl.lock", ""},
                   {"venv/pyvenv.cfg", ""},
                   {deep, std::string(1000, 'x')},
                   {"empty", ""}});
  write_file(root / "run", "#!/bin/sh", 0755);
  fs::create_symlink(deep, root / "inside");
  fs::create_symlink("../data", root / "outside");
  const FileTree tree = FileTree::of_checkout(root);
  EXPECT_THAT(paths_in(tree), ElementsAre("build/rules.mk", deep, "empty", "inside", "run"));

  write_archive(tree, folder.path() / "tree.tar.zst");
  const store::Store store(folder.path() / "store");
  const std::string hash = tree.hash();
  EXPECT_EQ(FileTree::of_entry(store.add_archive("a", folder.path() / "tree.tar.zst")).hash(),
            hash);
  write_file(root / "run", "#!/bin/sh", 0644);
  EXPECT_NE(FileTree::of_checkout(root).hash(), hash);
}

TEST(SourceInfo, ReadsASetupScriptWithoutRunningIt) {
  const TempFolder folder;
  const SourceInfo found = inspect_source(tree_with(folder.path(), {{"k.cu", ""}, {"setup.py", R"(
import os, numpy as np
try:
    from torch.utils.cpp_extension import CUDAExtension
setup(name="My_Ops", setup_requires=["ninja",  # it's fast
                                     'a[b]>=1'])
)"}}));
  EXPECT_EQ(found.name, "my-ops");
  EXPECT_THAT(found.imports, ElementsAre("os", "numpy", "torch"));
  EXPECT_THAT(found.requirements, ElementsAre("setuptools", "ninja", "a[b]>=1"));
  EXPECT_TRUE(found.has_cuda);
  fs::remove(folder.path() / "k.cu");
  EXPECT_FALSE(inspect_source(tree_with(folder.path(), {{"tests/t.c", ""}})).compiles);
}

TEST(SourceInfo, KernelsThatAreOnlyShippedAskForNoCompiler) {
  const TempFolder folder;
  const SourceInfo found = inspect_source(tree_with(folder.path(), {{"k.cu", ""}, {"setup.py", R"(
setup(install_requires=["scikit-learn", "typing_extensions"], package_data={"": ["*.cu"]},
      classifiers=["Topic :: Software Development :: Libraries"])
)"}}));
  EXPECT_FALSE(found.compiles);
}

TEST(Git, OnlySshMayNameAUser) {
  refuse_credentials("ssh://git@example.org/a.git");
  refuse_credentials("https://example.org/a@b.git");
  EXPECT_THAT(error_of([] { refuse_credentials("https://secret@example.org/a.git"); }),
              Not(HasSubstr("secret")));
}

class Key : public ::testing::Test {
 protected:
  Key() {
    add("python", {});
    add("gcc", {"sysroot"});
    add("sysroot", {});
    add("nvcc", {});
    add("torch", {"sympy"}).sonames = {"libtorch.so"};
    add("sympy", {});
    add("ops", {"torch", "gcc", "nvcc", "pure"}).recipe.emplace();
    add("pure", {"torch"}).recipe.emplace();
    lock_.target = {.gpus = {{80}}, .cpu = "x86-64-v3"};
  }

  Record& add(const std::string& name, const Strings& needs) {
    Record& record = lock_.packages.emplace_back(Record{.name = name});
    for (const std::string& each : needs) record.depends.push_back({Requirement::parse(each), ""});
    return record;
  }
  Record& named(const std::string& name) {
    return *std::ranges::find(lock_.packages, name, &Record::name);
  }
  bool changes(const std::string& name, const std::function<void()>& edit) {
    const std::string before = build_key(lock_, named(name));
    edit();
    return build_key(lock_, named(name)) != before;
  }

  Lock lock_;
};

TEST_F(Key, CoversWhatShapesTheResultAndNothingElse) {
  for (const char* name : {"ops", "torch", "gcc", "sysroot", "nvcc"}) {
    EXPECT_TRUE(changes("ops", [&] { named(name).sha256 = "other"; })) << name;
  }
  EXPECT_TRUE(changes("ops", [&] { named("python").version = Version::parse("3.12.1"); }));
  EXPECT_FALSE(changes("ops", [&] { named("python").version = Version::parse("3.12.2"); }));
  EXPECT_FALSE(changes("ops", [&] { named("sympy").sha256 = "other"; }));
  EXPECT_FALSE(changes("ops", [&] { add("wandb", {}).sonames = {"libw.so"}; }));
  EXPECT_TRUE(changes("ops", [&] { lock_.target.gpus = {{90}}; }));
  EXPECT_FALSE(changes("pure", [&] { lock_.target.gpus = {{89}}; }));
  EXPECT_FALSE(changes("ops", [&] { lock_.target.cpu = "x86-64-v4"; }));
  EXPECT_TRUE(changes("ops", [&] { named("ops").recipe->variables["A"] = "-march={cpu}"; }));
  EXPECT_TRUE(changes("ops", [&] { lock_.target.cpu = "x86-64-v2"; }));
}

TEST_F(Key, BuildsFollowWhatTheyNeed) {
  EXPECT_THAT(build_order(lock_), ElementsAre(&named("pure"), &named("ops")));
}

}  // namespace
}  // namespace envctl::build
