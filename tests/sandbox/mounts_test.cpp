#include "sandbox/mounts.hpp"

#include "support/testing.hpp"

namespace envctl::sandbox {
namespace {

using namespace testing;

class Mounts : public ::testing::Test {
 protected:
  Path folder(const Path& name) const {
    make_folders(root_ / name);
    return root_ / name;
  }

  Strings plan_for(const Sandbox& sandbox) const {
    Strings lines;
    for (const Mount& mount : plan_mounts(sandbox)) {
      lines.push_back((mount.writable ? "rw " : "ro ") + fs::relative(mount.path, root_).native());
    }
    return lines;
  }

 private:
  TempFolder temporary_;
  Path root_ = fs::canonical(temporary_.path());
};

TEST_F(Mounts, TheFoldersAboveAProtectedPathCannotBeRenamed) {
  const Sandbox sandbox{.writable = {folder("work")}, .read_only = {folder("work/a/b/data")}};
  EXPECT_THAT(plan_for(sandbox), ElementsAre("rw work/a", "rw work/a/b", "ro work/a/b/data"));
  EXPECT_THAT(exposed_without_mounts(sandbox), ElementsAre(folder("work/a/b/data")));
}

TEST_F(Mounts, AWritablePathOpensAReadOnlyFolderButNotASealedOne) {
  const Sandbox sandbox{.writable = {folder("data/out"), folder("store/out")},
                        .read_only = {folder("data")},
                        .sealed = {folder("store")}};
  EXPECT_THAT(plan_for(sandbox), ElementsAre("ro data", "rw data/out", "ro store"));
  EXPECT_THAT(exposed_without_mounts(sandbox), ElementsAre(folder("store")));
}

}  // namespace
}  // namespace envctl::sandbox
