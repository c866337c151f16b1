
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <random>

#include "base/fd.hpp"
#include "base/hash.hpp"
#include "store/acquire.hpp"
#include "store/faults.hpp"
#include "store/location.hpp"
#include "store/maintenance.hpp"
#include "support/archives.hpp"
#include "support/server.hpp"
#include "support/testing.hpp"

namespace envctl::store {
namespace {

// The calls that the C library makes for these.
#ifdef __x86_64__
constexpr int kLink = SYS_link, kSymlink = SYS_symlink, kMkdir = SYS_mkdir, kRename = SYS_rename;
#else
constexpr int kLink = SYS_linkat, kSymlink = SYS_symlinkat, kMkdir = SYS_mkdirat,
              kRename = SYS_renameat;
#endif

using namespace envctl::testing;

struct Listener : Reporter {
  void note(std::string_view text) override { warn(text); }
  void warn(std::string_view text) override {
    const std::lock_guard lock(mutex);
    said += text;
  }

  std::mutex mutex;
  std::string said;
};

class Stores : public ::testing::Test {
 protected:
  Record offer(const std::string& file, const std::string& bytes,
               Source source = Source::pypi) const {
    write_file(root_ / "mirror" / std::string(source_name(source)) / file, bytes);
    return {.name = file.substr(0, 1),
            .origin = source == Source::conda_forge ? Origin(CondaFile()) : PypiFile(),
            .file = file,
            .sha256 = sha256(bytes),
            .size = bytes.size()};
  }

  Record wheel(const std::string& name, int files = 1) const {
    Items items{{"m.py", "sound"}};
    for (int index = 1; index < files; ++index)
      items.push_back({fmt::format("{}/{}", index % 9, index), noise(999)});
    return offer(name + "-1-py3-none-any.whl", make_wheel(name, "1", items));
  }

  Store store() const { return Store(root_ / "store"); }
  std::vector<Entry> get(const std::vector<Record>& records) {
    return acquire(store(), records, options_, listener_);
  }

  void expect_no_litter() const {
    EXPECT_THAT(list_folder(root_ / "store" / kStoreVersion / "tmp"), IsEmpty());
    EXPECT_THAT(list_folder(root_ / "store" / kStoreVersion / "locks"), IsEmpty());
  }

  // As an editor would, through a hard link.
  static void overwrite(const Path& file, std::string_view bytes, time_t time) {
    ::chmod(file.c_str(), 0644);
    write_all(open_file(file, O_WRONLY | O_TRUNC), bytes, file);
    ::chmod(file.c_str(), 0444);
    fs::last_write_time(file, time);
  }

  TempFolder folder_;
  Path root_ = folder_.path();
  fetch::Options options_{.mirror = (root_ / "mirror").native(), .offline = true, .project = root_};
  Listener listener_;
  ScopedVariable direct_{"no_proxy", "127.0.0.1"};
};

TEST_F(Stores, AcquiresInOrderAndOnlyOnce) {
  Record local = wheel("l");
  local.origin = LocalPath{"mirror/pypi/" + local.file};
  const std::vector records{wheel("a"),
                            offer("b-1-0.conda", make_conda({{"b", "b"}}), Source::conda_forge),
                            wheel("a"), local};
  EXPECT_EQ(missing(store(), records).size(), 3U);
  EXPECT_FALSE(is_folder(root_ / "store"));

  for (int round = 0; round < 2; ++round) {
    std::atomic<unsigned> ready = 0;
    const auto entries =
        acquire(store(), records, options_, listener_, [&](size_t index, const Entry& entry) {
          EXPECT_EQ(entry.key, records[index].sha256);
          ready += 1U << index;
        });
    EXPECT_EQ(ready, 15U);
    EXPECT_EQ(read_file(entries[1].root / "b"), "b");
    EXPECT_EQ(dist_info_of(entries[2]), "a-1.dist-info");
    EXPECT_EQ(dist_info_of(entries[3]), "l-1.dist-info");
    EXPECT_THAT(missing(store(), records), IsEmpty());
    remove_tree(root_ / "mirror");
  }
  expect_no_litter();
}

TEST_F(Stores, UnpacksOnlyWhatALayoutInstalls) {
  const Record whole =
      offer("a-1-0.conda", make_conda({{"lib/a.so", "a"}, {"lib/huge", "h"}, {"info/x", ""}}),
            Source::conda_forge);
  Record part = whole;
  part.layout.only = {"lib/*.so"};
  EXPECT_THAT(list_folder(get({part})[0].root / "lib"), ElementsAre("a.so"));
  EXPECT_NE(get({part})[0].find("info/x"), nullptr);
  EXPECT_EQ(missing(store(), {&whole, 1}).size(), 1U);
  for (const Entry& entry : get({part, whole, part})) EXPECT_EQ(entry.members.size(), 3U);
}

TEST_F(Stores, OfflineNamesAllThatIsMissingBeforeAnyWork) {
  const std::vector records{wheel("a"), wheel("b"), wheel("c")};
  for (const int index : {1, 2}) remove_tree(root_ / "mirror/pypi" / records[index].file);
  EXPECT_THAT(error_of([&] { get(records); }), AllOf(HasSubstr("pypi/b-1"), HasSubstr("pypi/c-1")));
  EXPECT_THAT(all_keys(store()), IsEmpty());
}

TEST_F(Stores, TheWrongFileIsBlamedOnItsHashAndLeavesNothing) {
  const Record record = wheel("a");
  for (const std::string& bytes : {make_zip({{"m.py", "evil"}}), std::string("<html>")}) {
    offer(record.file, bytes);
    EXPECT_THAT(error_of([&] { get({record}); }),
                AllOf(HasSubstr(record.file), HasSubstr("locked hash")));
  }
  Record large =
      offer("b-1-py3-none-any.whl", make_zip({{"x", noise(5 << 20)}}, {ZipStyle::stored}));
  large.sha256 = sha256("");
  EXPECT_THAT(error_of([&] { get({large}); }), HasSubstr("locked hash"));
  EXPECT_THAT(all_keys(store()), IsEmpty());
  expect_no_litter();
}

TEST_F(Stores, ARenamedWheelIsRefused) {
  const std::string bytes = make_wheel("A.b", "1.0+cpu", {});
  get({offer("a_b-1-py3-none-any.whl", bytes)});
  for (const char* file : {"c-1-py3-none-any.whl", "a_b-2-py3-none-any.whl"}) {
    EXPECT_THAT(error_of([&] { get({offer(file, bytes)}); }), HasSubstr("A.b-1.0+cpu.dist-info"));
  }
}

TEST_F(Stores, AdoptsWhatTheCondaClientUnpacked) {
  const Record record = offer("a-1-0.conda", make_conda({}), Source::conda_forge);
  write_file(root_ / "tree/info/index.json", "{}");
  write_file(root_ / "tree/info/repodata_record.json", "{}");
  write_file(root_ / "tree/info/has_prefix", "/build text x");
  write_file(root_ / "tree/x", "/build");
  write_file(
      root_ / "bin/micromamba",
      fmt::format("#!/bin/sh\ncd $CONDA_PKGS_DIRS; cp {0}/mirror/*/* .; cp -r {0}/tree a-1-0\n",
                  root_),
      0755);
  const ScopedVariable path("PATH", (root_ / "bin").native() + ":/usr/bin:/bin");
  options_ = {};
  const Entry entry = get({record})[0];
  EXPECT_EQ(read_file(entry.root / "x"), kPlaceholderPrefix);
  EXPECT_EQ(entry.find("info/repodata_record.json"), nullptr);
  expect_no_litter();
}

TEST_F(Stores, ADamagedEntryIsFetchedAgain) {
  const Record record = wheel("a");
  const Path file = get({record})[0].root / "m.py";
  const Path index = file.parent_path().parent_path() / "index";
  const std::vector<std::function<void()>> harms{
      [&] { remove_tree(file); }, [&] { overwrite(file, "wrong", 1000); },
      [&] { overwrite(file, "sound, and more", fs::last_write_time(file)); },
      [&] { remove_tree(file.parent_path()); },
      [&] { write_file(index, read_file(index).substr(0, 60)); }};
  for (const auto& harm : harms) {
    harm();
    EXPECT_FALSE(store().find(record.sha256));
    EXPECT_EQ(read_file(get({record})[0].root / "m.py"), "sound");
  }
  EXPECT_THAT(listener_.said, HasSubstr("damaged"));
  EXPECT_EQ(list_folder(root_ / "store" / kStoreVersion / "entries").size(), 1U);
}

TEST_F(Stores, ANewTimeOrModeAloneIsMended) {
  const Record record = wheel("a");
  const Path file = get({record})[0].root / "m.py";
  fs::last_write_time(file, 1000);
  ::chmod(file.c_str(), 0666);
  EXPECT_EQ(store().find(record.sha256).value().find("m.py")->modified, 1000'000'000'000);
  EXPECT_EQ(fs::status(file).permissions(), 0444);

  // The index has the new time, so only a full check sees an edit that keeps it.
  overwrite(file, "wrong", 1000);
  EXPECT_TRUE(store().find(record.sha256));
  const std::vector<Damage> damage = verify(store(), all_keys(store()), listener_);
  ASSERT_EQ(damage.size(), 1U);
  EXPECT_THAT(damage[0].paths, ElementsAre("m.py"));
  evict(store(), damage[0].key);
  EXPECT_FALSE(store().has(record.sha256));
}

TEST_F(Stores, ProducesOnceAmongRacers) {
  const auto fill = [&](const Path& tree) {
    write_all(open_file(root_ / "fills", O_WRONLY | O_CREAT | O_APPEND), "x", "fills");
    write_file(tree / "bin/tool", "#!/bin/sh", 0777);
    make_folders(tree / "empty");
    fs::create_symlink("bin/tool", tree / "link");
  };
  std::vector<pid_t> children(6);
  for (pid_t& child : children) child = in_child([&] { store().produce("build-1", fill); });
  for (const pid_t child : children) EXPECT_TRUE(succeeds(child));
  const Entry entry = store().produce("build-1", fill);
  EXPECT_EQ(read_file(root_ / "fills"), "x");
  EXPECT_EQ(entry.members.size(), 3U);
  EXPECT_THAT(list_folder(entry.root), ElementsAre("bin"));
  EXPECT_EQ(fs::status(entry.root / "bin/tool").permissions(), 0555);

  EXPECT_THAT(error_of([&] { store().produce("x", [](const Path&) { throw Error("no"); }); }),
              HasSubstr("no"));
  EXPECT_THAT(error_of([&] { store().find("../x"); }), HasSubstr("is not a valid store key"));
  EXPECT_THAT(all_keys(store()), ElementsAre("build-1"));
}

TEST_F(Stores, SixteenAtOnceFetchEachFileOnceWithOrWithoutFlock) {
  std::vector<Record> records;
  for (char name = 'a'; name < 'm'; ++name) records.push_back(wheel({name}, 10));
  for (const bool flock : {true, false}) {
    LoopbackServer server;
    options_ = {.mirror = server.url()};
    remove_tree(root_ / "store");
    std::vector<pid_t> children(16);
    for (pid_t& child : children) {
      child = in_child([&] {
        if (!flock) fail_system_calls({SYS_flock, kLink, SYS_linkat, kSymlink}, 524);
        for (const Entry& entry : get(records)) EXPECT_EQ(read_file(entry.root / "m.py"), "sound");
      });
    }
    server.start([&](const HttpRequest& request) {
      return HttpResponse{.body = read_file(root_ / "mirror" / request.target)};
    });
    for (const pid_t child : children) EXPECT_TRUE(succeeds(child));
    EXPECT_EQ(server.requests().size(), records.size());
    EXPECT_THAT(list_folder(root_ / "store" / kStoreVersion / "tmp"), IsEmpty());
  }
}

TEST_F(Stores, AKillAtAnyMomentLeavesWholeEntriesAndARetrySucceeds) {
  const std::vector records{wheel("a", 30), wheel("b", 30), wheel("c")};
  std::minstd_rand random(records.size());
  for (int round = 0; round < 30; ++round) {
    const pid_t child = in_child([&] {
      while (true) {
        collect_garbage(store(), false);
        get(records);
      }
    });
    ::usleep(random() % 20'000);
    ::kill(child, SIGKILL);
    EXPECT_FALSE(succeeds(child));
    EXPECT_THAT(verify(store(), all_keys(store()), listener_), IsEmpty());
    EXPECT_EQ(get(records)[0].members.size(), 33U);
  }
  collect_garbage(store(), false);
  EXPECT_THAT(list_folder(root_ / "store" / kStoreVersion / "entries"), IsEmpty());
  expect_no_litter();
}

TEST_F(Stores, AFullQuotaIsNamedAndGcStillWorks) {
  get({wheel("a")});
  const Record record = wheel("b");
  EXPECT_TRUE(succeeds(in_child([&] {
    fail_system_calls({kMkdir, SYS_mkdirat, kRename}, EDQUOT);
    EXPECT_THAT(error_of([&] { get({record}); }), HasSubstr("EDQUOT"));
    EXPECT_EQ(collect_garbage(store(), false).keys.size(), 1U);
  })));
  EXPECT_THAT(all_keys(store()), IsEmpty());
  expect_no_litter();
}

TEST_F(Stores, ADiskThatFillsMidwayLeavesNothing) {
  const Record record = wheel("a", 20);
  for (const int call : {SYS_mkdirat, kRename}) {
    EXPECT_TRUE(succeeds(in_child([&] {
      fail_system_calls({call}, ENOSPC);
      EXPECT_THAT(error_of([&] { get({record}); }), HasSubstr("envctl gc"));
    })));
    EXPECT_THAT(list_folder(root_ / "store" / kStoreVersion / "entries"), IsEmpty());
    expect_no_litter();
  }
}

TEST_F(Stores, GcSparesWhatIsUsedOrHeld) {
  const std::vector records{wheel("used"), wheel("held"), wheel("far"), wheel("moved"),
                            wheel("dead")};
  const std::vector<Entry> entries = get(records);
  const auto key = [&](int index) { return records[index].sha256; };
  store().remember(root_, {key(0)});
  const Store running = store();
  running.find(key(1));
  const Path scratch = root_ / "store" / kStoreVersion / "tmp";
  write_file(scratch / owner_on_another_node(1) / "holds", key(2) + "\n");
  store().remember(root_ / "gone", {key(3)});
  fs::create_hard_link(entries[3].root / "m.py", root_ / "moved.py");
  write_file(scratch / owner_on_another_node(2) / "holds", key(4) + "\n");
  fs::last_write_time(scratch / owner_on_another_node(2), 1000);

  for (const bool dry_run : {true, false}) {
    const Garbage garbage = collect_garbage(store(), dry_run);
    EXPECT_THAT(garbage.keys, UnorderedElementsAre(key(3), key(4)));
    EXPECT_EQ(garbage.scratch_folders, 1U);
    EXPECT_EQ(garbage.files, 10U);
    EXPECT_EQ(all_keys(store()).size(), dry_run ? 5U : 3U);
  }
  EXPECT_EQ(read_file(root_ / "moved.py"), "sound");
}

TEST_F(Stores, GcNeverTakesWhatACreateIsUsing) {
  const std::vector records{wheel("a"), wheel("b")};
  const pid_t collector = in_child([&] {
    while (true) {
      collect_garbage(store(), false);
      ::usleep(500);
    }
  });
  EXPECT_TRUE(succeeds(in_child([&] {
    for (int round = 0; round < 40; ++round) {
      const Store held = store();
      const std::vector<Entry> entries = acquire(held, records, options_, listener_);
      ::usleep(1000);
      for (const Entry& entry : entries) EXPECT_EQ(read_file(entry.root / "m.py"), "sound");
    }
  })));
  ::kill(collector, SIGKILL);
  int status = 0;
  ::waitpid(collector, &status, 0);
  EXPECT_TRUE(WIFSIGNALED(status));
}

TEST_F(Stores, ASharedStoreServesAndIsNeverWritten) {
  const std::vector records{wheel("a"), wheel("b"), wheel("c")};
  const std::vector<Entry> shared = get({records[0], records[1]});
  remove_tree(shared[1].root / "m.py");
  const Store mine(root_ / "mine", root_ / "store");
  EXPECT_EQ(acquire(mine, records, options_, listener_)[0].root, shared[0].root);
  EXPECT_THAT(all_keys(mine), UnorderedElementsAre(records[1].sha256, records[2].sha256));
  EXPECT_EQ(all_keys(store()).size(), 2U);
}

class Locations : public Stores {
 protected:
  Locations() { ::chmod(root_.c_str(), 0755); }

  Path chosen_for(const Path& named) {
    const ScopedVariable cache("ENVCTL_CACHE", named.native());
    return Store::open(listener_).folder().parent_path();
  }

  Path folder_with(const std::string& name, mode_t mode) const {
    make_folders(root_ / name);
    ::chmod((root_ / name).c_str(), mode);
    return root_ / name;
  }

  ScopedVariable xdg_{"XDG_CACHE_HOME", (root_ / "xdg").native()};
  Path fallback_ = root_ / "xdg/envctl";
};

TEST_F(Locations, OneThatOthersCouldChangeIsPassedOver) {
  EXPECT_EQ(chosen_for(""), fallback_);
  EXPECT_EQ(chosen_for(folder_with("sticky", 01777) / "mine"), root_ / "sticky/mine");
  folder_with("private/open", 0777);
  EXPECT_EQ(chosen_for(folder_with("private", 0700) / "open/x"), root_ / "private/open/x");
  EXPECT_EQ(listener_.said, "");

  EXPECT_EQ(chosen_for(folder_with("open", 0777) / "mine"), fallback_);
  EXPECT_EQ(chosen_for(folder_with(std::string("loose/") + kStoreVersion, 0777).parent_path()),
            fallback_);
  fs::create_symlink(folder_with("open/target", 0755), root_ / "link");
  EXPECT_EQ(chosen_for(root_ / "link"), fallback_);
  EXPECT_THAT(listener_.said, HasSubstr("any user can replace"));
}

TEST_F(Locations, AnotherUsersIsReadUnlessItCouldBePlanted) {
  if (::geteuid() != 0) GTEST_SKIP() << "giving files away needs root";
  const Record record = wheel("a");
  get({record});
  ASSERT_EQ(::chown((root_ / "store" / kStoreVersion).c_str(), 1234, 1234), 0);
  const ScopedVariable cache("ENVCTL_CACHE", (root_ / "store").native());
  EXPECT_EQ(Store::open(listener_).folder(), fallback_ / kStoreVersion);
  EXPECT_TRUE(Store::open(listener_).find(record.sha256));

  folder_with("store", 01777);
  EXPECT_FALSE(Store::open(listener_).find(record.sha256));
  EXPECT_THAT(listener_.said, HasSubstr("another user created"));
}

}  // namespace
}  // namespace envctl::store
