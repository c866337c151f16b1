#include "env/materialize.hpp"

#include <dlfcn.h>
#include <sys/stat.h>

#include <deque>

#include "base/process.hpp"
#include "elf/object.hpp"
#include "env/install_plan.hpp"
#include "env/prefix.hpp"
#include "env/receipt.hpp"
#include "launch/config.hpp"
#include "store/store.hpp"
#include "support/archives.hpp"
#include "support/elf_writer.hpp"
#include "support/testing.hpp"

namespace envctl::env {
namespace {

const std::string kToolkit(kToolkitFolder);

using namespace envctl::testing;

Item link_to(std::string path, std::string target) {
  return {std::move(path), std::move(target), Item::Type::symlink};
}

Item program(std::string path, std::string bytes) {
  return {std::move(path), std::move(bytes), Item::Type::file, true};
}

struct Warnings : Reporter {
  void warn(std::string_view message) override { lines.emplace_back(message); }
  Strings lines;
};

class Materialize : public ::testing::Test {
 protected:
  Materialize() { lock.packages = {{.name = "python", .version = Version::parse("3.11.9")}}; }

  Record& add(const std::string& name, Source source, const std::string& file,
              const std::string& bytes) {
    write_file(temp.path() / file, bytes);
    entries.push_back(store.add_archive(name, temp.path() / file));
    records.push_back({.name = name,
                       .version = Version::parse("1"),
                       .origin = source == Source::conda_forge ? Origin(CondaFile()) : PypiFile()});
    packages.push_back({&records.back(), &entries.back()});
    return records.back();
  }
  Record& add_conda(const std::string& name, Items items) {
    items.push_back({"info/index.json", "{}"});
    return add(name, Source::conda_forge, name + ".conda", make_conda(items));
  }
  Record& add_wheel(const std::string& name, const Items& items) {
    return add(name, Source::pypi, name + ".whl", make_wheel(name, "1", items));
  }

  void make() {
    TempFolder draft = prefix.draft();
    totals = materialize(lock, packages, draft.path(), warnings);
    const Generation made = prefix.publish(std::move(draft));
    prefix.switch_to(made);
    root = made.root;
    site = root / "lib/python3.11/site-packages";
  }

  launch::Config config() const { return launch::read_config(root.native()).config; }
  std::string output(const Strings& command) const {
    return output_of({.argv = command, .variables = Variables()});
  }

  TempFolder temp;
  store::Store store{temp.path() / "store"};
  Prefix prefix{temp.path() / "a b:c"};
  Lock lock{.target = {.arch = kHostArch}};
  std::deque<store::Entry> entries;
  std::deque<Record> records;
  std::vector<Package> packages;
  Reporter quiet;
  Warnings warnings;
  Totals totals;
  Path root, site;
};

TEST_F(Materialize, ALibraryHasOneRealFileAndEveryNameLoadsIt) {
  const std::string real = write_elf({.soname = "libreal.so.1", .exports = {{"f", "V_1"}}});
  add_conda("real", {{"lib/libreal.so.1.2", real},
                     link_to("lib/libreal.so.1", "libreal.so.1.2"),
                     link_to("lib/libreal.so", "libreal.so.1")});
  add_conda("user", {link_to("lib/libother.so.3", "libreal.so.1"),
                     {"lib/libuser.so", write_elf({.needed = {"libother.so.3"},
                                                   .rpath = "$ORIGIN",
                                                   .imports = {{"f", "V_1", "libother.so.3"}}})}});
  make();
  EXPECT_EQ(read_file(root / "lib/libreal.so.1"), real);
  EXPECT_FALSE(is_file(root / "lib/libreal.so"));
  EXPECT_EQ(read_file(root / "envctl/link/libreal.so"), "INPUT(\"../../lib/libreal.so.1\")\n");
  const std::string forwarder = read_file(root / "lib/libother.so.3");
  EXPECT_THAT(elf::Object(forwarder).version_definitions(), Contains("V_1"));

  const auto f_in = [&](const std::string& path) {
    void* handle = ::dlopen((root / path).c_str(), RTLD_NOW);
    EXPECT_NE(handle, nullptr) << ::dlerror();
    return handle != nullptr ? ::dlsym(handle, "f") : nullptr;
  };
  void* f = f_in("lib/libuser.so");
  EXPECT_NE(f, nullptr);
  for (const char* name : {"lib/libreal.so.1", "lib/libreal.so.1.2", "envctl/load/libreal.so"}) {
    EXPECT_EQ(f_in(name), f) << name;
  }
}

TEST_F(Materialize, OtherLinksBecomeFilesOrNothing) {
  add_conda("links", {{"share/data/a", "A"},
                      link_to("share/data/b", "a"),
                      link_to("share/same", "data"),
                      link_to("share/data/up", ".."),
                      link_to("share/loop", "loop"),
                      link_to("share/gone", "nowhere")});
  make();
  EXPECT_THAT(list_folder(root / "share"), ElementsAre("data", "same"));
  EXPECT_EQ(read_file(root / "share/same/b"), "A");
  for (const auto& entry : fs::recursive_directory_iterator(prefix.root())) {
    EXPECT_FALSE(fs::is_symlink(entry.symlink_status())) << entry.path();
  }
}

TEST_F(Materialize, ProgramsStartThroughLaunchersWithTheirActivation) {
  add_conda("shell", {program("bin/tool", read_file("/bin/sh")),
                      link_to("target/bin/sh", "../../bin/tool"),
                      {"etc/conda/activate.d/a.sh", "export DATA=$CONDA_PREFIX/etc LD_BIND_NOW=1"},
                      {"etc/conda/env_vars.d/b.json", R"({"MODE": "fast"})"}});
  make();
  const std::string script = "readlink /proc/$$/exe; ls \"$DATA\"; echo $MODE $LD_BIND_NOW";
  const std::string expected = fmt::format("{}\nconda\nfast\n", fs::canonical(root / "bin/tool"));
  for (const Path& path : {prefix.root() / "bin/tool", root / "bin/tool", root / "target/bin/sh"}) {
    EXPECT_EQ(output({path.native(), "-c", script}), expected) << path;
  }
}

TEST_F(Materialize, AWheelsDataAndEntryPointsGoToTheirPlaces) {
  add_wheel("demo", {{"demo.py", ""},
                     {"Demo-1.data/scripts/old", "#!python -u\nprint()\n"},
                     {"Demo-1.data/scripts/plain", "#!/bin/sh\necho plain\n"},
                     {"Demo-1.data/headers/demo.h", ""},
                     {"Demo-1.data/data/share/demo.txt", ""},
                     {"Demo-1.data/platlib/extra.py", ""},
                     {"demo-1.dist-info/entry_points.txt",
                      "[gui_scripts]\nDemo=demo:App.main [x]\n[other]\nno = thing\n"}});
  make();
  EXPECT_THAT(list_folder(root / "bin"), ElementsAre("Demo", "old", "plain"));
  EXPECT_EQ(output({(root / "bin/plain").native()}), "plain\n");
  EXPECT_EQ(config().find_program("bin/old")->option, "-u");
  EXPECT_THAT(read_file(root / "programs/Demo"), HasSubstr("sys.exit(App.main())"));
  const std::string record = read_file(site / "demo-1.dist-info/RECORD");
  EXPECT_THAT(record, AllOf(HasSubstr("../../../include/python3.11/demo/demo.h,"),
                            HasSubstr("../../../share/demo.txt,"), HasSubstr("\nextra.py,"),
                            HasSubstr("../../../bin/Demo,")));
  for (const std::string_view row : split_lines(record)) {
    EXPECT_TRUE(is_file(site / std::string(split_once(row, ",").first))) << row;
  }
}

TEST_F(Materialize, NoarchPackagesFollowThePythonAndBytecodeReplacesTheShipped) {
  add_conda("pure", {{"site-packages/pure.py", ""},
                     {"site-packages/__pycache__/pure.cpython-311.pyc", "shipped"},
                     {"info/link.json",
                      R"({"noarch": {"type": "python", "entry_points": ["pure = pure:main"]}})"}});
  const store::Entry bytecode = store.produce("bytecode", [](const Path& folder) {
    write_file(folder / "site-packages/__pycache__/pure.cpython-311.pyc", "ours");
  });
  packages.back().bytecode = &bytecode;
  make();
  EXPECT_EQ(read_file(site / "__pycache__/pure.cpython-311.pyc"), "ours");
  EXPECT_TRUE(is_file(root / "bin/pure"));
  EXPECT_FALSE(is_folder(root / "info"));
}

TEST_F(Materialize, DifferingFilesAtOnePathAreRefusedNamingBoth) {
  add_wheel("first", {{"ns/__init__.py", ""}, {"ns/x.py", "1"}});
  add_wheel("second", {{"ns/__init__.py", ""}});
  make();
  add_wheel("third", {{"ns/x.py", "3"}});
  EXPECT_THAT(error_of([&] { make(); }),
              AllOf(HasSubstr("first 1"), HasSubstr("third 1"), HasSubstr("ns/x.py")));
  packages.pop_back();
  add_wheel("fourth", {{"ns/x.py/y", ""}});
  EXPECT_THAT(error_of([&] { make(); }), AllOf(HasSubstr("first 1"), HasSubstr("fourth 1")));
  EXPECT_THAT(list_folder(prefix.root()), ElementsAre("bin", "current", "format", "g1", "lib"));
}

TEST_F(Materialize, StrayFilesHaveOneWinnerInAnyOrderWithItsOwnBytecode) {
  std::deque<store::Entry> bytecode;
  for (const std::string name : {"alpha", "beta"}) {
    add_wheel(name, {{"README.md", name}, {"tests/__init__.py", name}, {"examples/a/b.py", name}});
    bytecode.push_back(store.produce(name + "-bytecode", [&](const Path& folder) {
      write_file(folder / "tests/__pycache__/__init__.cpython-311.pyc", name);
    }));
    packages.back().bytecode = &bytecode.back();
  }
  for (int order = 0; order < 2; ++order, std::ranges::reverse(packages)) {
    make();
    for (const char* path :
         {"README.md", "examples/a/b.py", "tests/__pycache__/__init__.cpython-311.pyc"}) {
      EXPECT_EQ(read_file(site / path), "alpha") << path;
    }
  }
  EXPECT_THAT(warnings.lines, IsEmpty());
}

TEST_F(Materialize, ALooseModuleBesideAPackageIsOnlyWarnedOf) {
  add_wheel("alpha", {{"alpha/__init__.py", ""}, {"backend.py", "a = 1"}, {"six.py", "a = 1"}});
  add_wheel("beta", {{"beta/__init__.py", ""}, {"backend.py", "b = 1"}});
  add_wheel("six", {{"six.py", "real = 1"}});
  make();
  EXPECT_EQ(read_file(site / "backend.py"), "a = 1");
  EXPECT_EQ(read_file(site / "six.py"), "real = 1");
  EXPECT_THAT(warnings.lines, ElementsAre(HasSubstr("backend.py"), HasSubstr("six.py")));
}

TEST_F(Materialize, AForkThatKeepsTheNameWinsWithAWarning) {
  add_wheel("count", {{"count/__init__.py", "old = 1"}});
  add_wheel("lab-count", {{"count/__init__.py", "new = 1"}});
  make();
  EXPECT_EQ(read_file(site / "count/__init__.py"), "new = 1");
  EXPECT_THAT(warnings.lines, ElementsAre(HasSubstr("the copy from lab-count 1")));
}

TEST_F(Materialize, ANamespacesInitGivesWayToOneThatDoesMore) {
  const std::string declares =
      "import pkgutil\n__path__ = pkgutil.extend_path(__path__, __name__)\n";
  add_wheel("alpha", {{"a/__init__.py", "# 2024\n"},
                      {"b/__init__.py", declares},
                      {"c/__init__.py", "# one\nx = 1\n"}});
  add_wheel("beta", {{"a/__init__.py", declares},
                     {"b/__init__.py", "x = 1\n"},
                     {"c/__init__.py", "'''Two\nlines.'''\n\nx = 1\n"}});
  make();
  EXPECT_EQ(read_file(site / "a/__init__.py"), declares);
  EXPECT_EQ(read_file(site / "b/__init__.py"), "x = 1\n");
  EXPECT_EQ(read_file(site / "c/__init__.py"), "# one\nx = 1\n");
  add_wheel("gamma", {{"c/__init__.py", "x = 2\n"}});
  EXPECT_THAT(error_of([&] { make(); }), AllOf(HasSubstr("alpha 1"), HasSubstr("gamma 1")));
}

TEST_F(Materialize, OtherClashesAreWarnedOfAndACondaPackageReplacesWhatItNeeds) {
  add_conda("base", {{"etc/a", "base"}, {"lib/x.py", "base"}});
  add_conda("patch", {{"lib/x.py", "patch"}}).depends = {{Requirement::parse("conda::base")}};
  add_conda("rival", {{"etc/a", "rival"}});
  make();
  EXPECT_EQ(read_file(root / "lib/x.py"), "patch");
  EXPECT_EQ(read_file(root / "etc/a"), "base");
  EXPECT_THAT(warnings.lines,
              ElementsAre(AllOf(HasSubstr("patch 1"), HasSubstr("base 1"), HasSubstr("lib/x.py")),
                          AllOf(HasSubstr("base 1"), HasSubstr("rival 1"), HasSubstr("etc/a"))));
}

TEST_F(Materialize, AnEntryPointCannotReplacePython) {
  add_conda("python", {link_to("bin/python", "python3.11")});
  add_wheel("a", {{"a-1.dist-info/entry_points.txt", "[console_scripts]\npython = a:main"}});
  EXPECT_THAT(error_of([&] { make(); }), HasSubstr("both install `bin/python`"));
}

TEST_F(Materialize, AnEntryPointCannotEscapeOrInjectCode) {
  int number = 0;
  for (const std::string line : {"../evil = a:b", "x = a:b;import os", "x = a"}) {
    const std::string name = fmt::format("bad{}", ++number);
    packages.clear();
    add_wheel(name, {{name + "-1.dist-info/entry_points.txt", "[console_scripts]\n" + line}});
    EXPECT_THAT(error_of([&] { make(); }), AllOf(HasSubstr(name), HasSubstr(line)));
  }
}

TEST_F(Materialize, WheelsMakeUpAToolkit) {
  Layout& layout =
      add_wheel("rand", {{"nvidia/rand/lib/librand.so.10", write_elf({.soname = "librand.so.10"})},
                         {"nvidia/rand/include/rand.h", "wheel"},
                         {"nvidia/rand/include/common.h", "wheel"}})
          .layout;
  layout = {.variables = {{"CUDA_HOME", "{toolkit}"}},
            .libraries = {"{site}/nvidia/*/lib"},
            .toolkit = {"{site}/nvidia/*"}};
  add_conda("dev", {{kToolkit + "/include/common.h", "conda"},
                    link_to(kToolkit + "/lib/librand.so", "librand.so.10")});
  make();
  const Path toolkit = root / kToolkit;
  EXPECT_EQ(output({(root / "envctl/run").native(), "sh", "-c", "cat \"$CUDA_HOME\"/include/*"}),
            "condawheel");
  EXPECT_THAT(list_folder(toolkit / "lib64"), ElementsAre("librand.so", "librand.so.10"));
  EXPECT_THAT(config().library_folders, Contains("lib/python3.11/site-packages/nvidia/rand/lib"));
}

TEST_F(Materialize, ABasesLibrariesAndCommandsAreUsedWhereTheyAre) {
  const Path venv = temp.path() / "venv";
  output_of({.argv = {"python3", "-m", "venv", "--without-pip", venv.native()}});
  const Path theirs = venv / "lib" / list_folder(venv / "lib").front() / "site-packages";
  write_file(theirs / "nvidia/rand/lib/librand.so.10", write_elf({.soname = "librand.so.10"}));
  write_file(theirs / "nvidia/rand/include/sub/rand.h", "header");
  write_file(theirs / "old-1.dist-info/entry_points.txt", "[console_scripts]\nold = old:main");
  write_file(theirs / "old.py",
             "import ctypes\ndef main(): print(ctypes.CDLL('librand.so')._name)");
  lock.base = venv / "bin/python";
  const Record rand{
      .name = "rand",
      .origin = OnHost(),
      .layout = {.libraries = {"{site}/nvidia/*/lib"}, .toolkit = {"{site}/nvidia/*"}}};
  packages.push_back({&rand});
  make();
  EXPECT_THAT(config().library_folders, Contains((theirs / "nvidia/rand/lib").native()));
  EXPECT_FALSE(is_folder(root / "targets"));

  add_conda("nvcc", {{kToolkit + "/bin/nvcc", ""}});
  make();
  EXPECT_EQ(read_file(root / kToolkit / "include/sub/rand.h"), "header");
  EXPECT_EQ(output({(root / "bin/old").native()}), "librand.so\n");
}

TEST_F(Materialize, ALayoutPicksMovesAndEdits) {
  Layout& layout = add_conda("sys", {{"a/keep", "old"}, {"a/skip", ""}, {"b/other", ""}}).layout;
  layout = {.only = {"a/**"},
            .exclude = {"*/skip"},
            .move = {{"a", "c"}},
            .links = {{"c/also", "c/keep"}},
            .edits = {{"c/*", "old", "new"}}};
  make();
  EXPECT_THAT(list_folder(root), ElementsAre("c", "envctl", "lib"));
  EXPECT_THAT(list_folder(root / "c"), ElementsAre("also", "keep"));
  EXPECT_EQ(read_file(root / "c/also"), "new");

  TomlWriter out;
  write_layout(out, "layout", layout);
  EXPECT_EQ(read_layout(Toml::parse(out.str(), "x").at("layout")), layout);
  EXPECT_THAT(error_of([] { read_layout(Toml::parse("move = { a = '../b' }", "x")); }),
              HasSubstr("../b"));
}

TEST_F(Materialize, AStoreElsewhereIsCopiedFromOnce) {
  struct stat here{}, there{};
  ::stat(temp.path().c_str(), &here);
  if (::stat("/dev/shm", &there) != 0 || here.st_dev == there.st_dev) {
    GTEST_SKIP() << "needs a second file system";
  }
  const TempFolder other("/dev/shm");
  store = store::Store(other.path() / "store");
  add_conda("data", {{"share/kept", "12345"}, {"share/edited", "123"}});
  make();
  EXPECT_EQ(totals.copied_bytes, 8);
  write_file(root / "share/edited", "bad", 0444);
  make();
  EXPECT_EQ(totals.copied_bytes, 3);
  EXPECT_EQ(read_file(root / "share/edited"), "123");
}

TEST_F(Materialize, LostAndAlteredFilesAreFoundAndRepaired) {
  add_wheel("demo", {{"demo/a.py", "a"}, {"demo/b.py", "b"}});
  make();
  EXPECT_TRUE(is_complete(root));
  EXPECT_THAT(verify(root, quiet), IsEmpty());
  remove_tree(site / "demo/a.py");
  write_file(site / "demo/b.py", "c");
  remove_tree(root / "envctl/loader.conf");
  EXPECT_FALSE(is_complete(root));
  const std::vector<Fault> faults = verify(root, quiet);
  ASSERT_EQ(faults.size(), 3);
  EXPECT_EQ(faults[1].kind, Fault::Kind::missing);
  EXPECT_EQ(faults[2].kind, Fault::Kind::altered);
  EXPECT_EQ(faults[2].owner, "demo");
  repair(lock, packages, root, faults, quiet);
  EXPECT_THAT(verify(root, quiet), IsEmpty());

  remove_tree(root / "envctl/receipt");
  EXPECT_FALSE(is_complete(root));
  repair(lock, packages, root, verify(root, quiet), quiet);
  EXPECT_TRUE(is_complete(root));
}

TEST_F(Materialize, TheQuickTestHoldsForCopies) {
  add_wheel("demo", {{"demo/a.py", "a"}});
  make();
  const auto copy = [&](const std::string& name) {
    output_of({.argv = {"cp", "-r", root.native(), (temp.path() / name).native()}});
    return temp.path() / name;
  };
  EXPECT_TRUE(is_complete(copy("whole")));
  remove_tree(site / "demo/a.py");
  EXPECT_FALSE(is_complete(copy("damaged")));
}

}  // namespace
}  // namespace envctl::env
