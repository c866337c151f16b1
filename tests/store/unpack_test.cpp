#include "store/unpack.hpp"

#include <sys/stat.h>

#include <random>

#include "base/text.hpp"
#include "store/location.hpp"
#include "store/store.hpp"
#include "support/archives.hpp"
#include "support/testing.hpp"

namespace envctl::store {
namespace {

using namespace envctl::testing;
using namespace std::string_literals;
using Kind = Item::Type;

// Arrives in pieces of seeded sizes, as from a network.
class Trickle final : public Stream {
 public:
  Trickle(std::string_view bytes, size_t most) : bytes_(bytes), size_(bytes.size()), most_(most) {}

  std::string_view next() override {
    piece_ = bytes_.substr(0, 1 + random_() % most_);
    bytes_.remove_prefix(piece_.size());
    return piece_;
  }
  uint64_t size() const override { return size_; }

 private:
  std::string_view bytes_;
  size_t size_;
  size_t most_;
  std::string piece_;
  std::minstd_rand random_{most_};
};

class Unpack : public ::testing::Test {
 protected:
  Entry unpacked(const std::string& name, const std::string& bytes, size_t piece = 1 << 20) {
    Trickle stream(bytes, piece);
    return store_.publish(random_name(),
                          [&](EntryWriter& writer) { unpack({name, stream}, writer); });
  }

  // A large zip in a file has its members read side by side.
  Entry unpacked_in_parallel(const std::string& bytes) {
    const Path file = folder_.path() / "a.whl";
    write_file(file, bytes);
    fetch::FileStream stream(file);
    return store_.publish(random_name(),
                          [&](EntryWriter& writer) { unpack({"a.whl", stream, file, 3}, writer); });
  }

  std::string refusal(const std::string& name, const std::string& bytes) {
    std::string message = error_of([&] { unpacked(name, bytes); });
    EXPECT_THAT(list_folder(folder_.path() / kStoreVersion / "entries"), IsEmpty());
    return message;
  }

  static void expect_files(const Entry& entry, const Items& items) {
    EXPECT_EQ(entry.members.size(), items.size());
    for (const Item& item : items) {
      const Member* member = entry.find(item.path);
      ASSERT_NE(member, nullptr) << item.path;
      EXPECT_TRUE(read_file(entry.root / item.path) == item.content) << item.path;
      EXPECT_EQ(member->hash, hash_content(item.content));
      EXPECT_EQ(member->size, item.content.size());
      EXPECT_EQ(member->executable, item.executable);
      EXPECT_EQ(fs::status(entry.root / item.path).permissions(), item.executable ? 0555 : 0444);
      EXPECT_GT(fs::last_write_time(entry.root / item.path), ::time(nullptr) - 600);
    }
  }

  const Items sample_{{"a/__init__.py", ""},
                      {"a/b c/é.txt", "PK\7\b looks like the end PK\7"},
                      {"a/noise", noise(3000)},
                      {"a/zeros", std::string(700'000, '\0')},
                      {"bin/tool", "#!python -u\r\nprint()\n", Kind::file, true}};
  TempFolder folder_;
  Store store_{folder_.path()};
};

TEST_F(Unpack, EveryStyleOfZipInAnyPieces) {
  for (const ZipStyle style : {ZipStyle{},
                               {.descriptors = true},
                               {.zip64 = true},
                               {.descriptors = true, .zip64 = true},
                               {.method = ZipStyle::stored},
                               {.method = ZipStyle::stored, .descriptors = true},
                               {.method = ZipStyle::zstd}}) {
    const std::string zip = make_zip(sample_, style) + std::string(9, '\0');
    for (const size_t piece : {style.method == ZipStyle::stored ? 99 : 1, 700, 1 << 20}) {
      expect_files(unpacked("a.whl", zip, piece), sample_);
    }
  }
}

TEST_F(Unpack, AZipOnSeveralThreads) {
  Items items = sample_;
  items.push_back({"big", noise(5 << 20)});
  for (int index = 0; index < 600; ++index)
    items.push_back({fmt::format("m/{}/{}", index % 7, index), noise(index)});
  expect_files(unpacked_in_parallel(make_zip(items, {.descriptors = true, .zip64 = true})), items);

  std::string zip = make_zip(items, {.method = ZipStyle::stored});
  expect_files(unpacked_in_parallel(zip), items);
  zip[zip.find("bin/tool")] = 'x';
  EXPECT_THAT(error_of([&] { unpacked_in_parallel(zip); }), HasSubstr("does not match"));
}

TEST_F(Unpack, EveryKindOfTarAlsoInSeveralStreams) {
  const std::string tar = make_tar(sample_);
  const auto halves = [&](auto pack) {
    return pack(tar.substr(0, 999)) + pack(tar.substr(999)) + '\0';
  };
  expect_files(unpacked("a.tar", tar, 700), sample_);
  expect_files(unpacked("a.tar.gz", halves(gzip), 5), sample_);
  expect_files(unpacked("a.tar.bz2", halves(bzip2), 5), sample_);
  expect_files(unpacked("a.tar.zst", halves(zstd), 5), sample_);
  expect_files(unpacked("a.conda", make_conda(sample_)), sample_);
  expect_files(unpacked("a.conda", make_conda(sample_, {ZipStyle::stored, true}), 5), sample_);
}

TEST_F(Unpack, LongNamesPaxAndHardLinks) {
  const std::string name = std::string(120, 'd') + "/file";
  const Entry entry =
      unpacked("a.tar", make_tar({{"./", "", Kind::folder},
                                  {"./" + name, "x", Kind::file, true},
                                  {"twin", name, Kind::hard_link},
                                  {"pax", "12 odd=\xff\xfe\xfd\xfc\n13 path=real\n", Kind::pax},
                                  {"short", "old"},
                                  {"real", "new"}}));
  expect_files(entry,
               {{name, "x", Kind::file, true}, {"twin", "x", Kind::file, true}, {"real", "new"}});
}

TEST_F(Unpack, SymlinksAndEmptyFoldersAreOnlyMembers) {
  const Entry entry = unpacked("a.tar", make_tar({{"lib", "", Kind::folder},
                                                  {"lib/z", "z"},
                                                  {"empty", "", Kind::folder},
                                                  {"bin/z", "../lib//z", Kind::symlink},
                                                  {"loop", "loop", Kind::symlink}}));
  EXPECT_EQ(entry.members.size(), 4U);
  EXPECT_EQ(entry.find("bin/z")->detail, "../lib//z");
  EXPECT_EQ(entry.find("empty")->type, Member::Type::folder);
  EXPECT_THAT(list_folder(entry.root), ElementsAre("lib"));
}

TEST_F(Unpack, TellsWhatFilesAre) {
  const std::string maps = read_file("/proc/self/maps");
  const size_t at = maps.find("/libisal.so") != std::string::npos ? maps.find("/libisal.so")
                                                                  : maps.find("/libc.so");
  const std::string_view line =
      split_once(std::string_view(maps).substr(maps.rfind(' ', at) + 1), "\n").first;
  const std::string library = read_file(std::string(line));
  const Path self = fs::canonical("/proc/self/exe");
  const Entry entry = unpacked("a.tar", make_tar({sample_.back(),
                                                  {"lib", library},
                                                  {"sh", read_file(self, fs::file_size(self))},
                                                  {"cut", library.substr(0, 70)}}));
  EXPECT_EQ(entry.find("bin/tool")->content, Member::Content::script);
  EXPECT_EQ(entry.find("bin/tool")->detail, "#!python -u");
  EXPECT_EQ(entry.find("lib")->content, Member::Content::library);
  EXPECT_THAT(entry.find("lib")->detail, HasSubstr(".so."));
  EXPECT_EQ(entry.find("sh")->content, Member::Content::program);
  EXPECT_EQ(entry.find("cut")->content, Member::Content::data);
}

TEST_F(Unpack, RefusesWhatWouldEscape) {
  const std::string outside = (folder_.path() / "outside").native();
  for (const std::string& name : {outside, "../x"s, "a/../../x"s}) {
    EXPECT_THAT(refusal("a.whl", make_zip({{name, "x"}})), HasSubstr("escapes"));
    EXPECT_THAT(refusal("a.conda", make_conda({{name, "x"}})), HasSubstr("escapes"));
    EXPECT_THAT(refusal("a.tar", make_tar({{"link", name, Kind::symlink}})), HasSubstr("escapes"));
    EXPECT_THAT(refusal("a.tar", make_tar({{"link", name, Kind::hard_link}})),
                HasSubstr("escapes"));
  }
  EXPECT_THAT(refusal("a.tar", make_tar({{"link", "b", Kind::symlink}, {"link/x", "x"}})),
              HasSubstr("escapes through"));
  EXPECT_THAT(refusal("a.tar",
                      make_tar({{"a/up", "..", Kind::symlink}, {"out", "a/up/..", Kind::symlink}})),
              HasSubstr("`out` escapes"));
  EXPECT_THAT(refusal("a.tar", make_tar({{"pipe", "", Kind::fifo}})), HasSubstr("not a file"));
  EXPECT_FALSE(fs::exists(outside));
}

TEST_F(Unpack, BothViewsOfAZipMustAgree) {
  const std::string zip =
      make_zip({{"first", "hello"}, {"other", "world"}}, {.method = ZipStyle::stored});
  for (const size_t at :
       {zip.find("first"), zip.rfind("first"), zip.find("hello"), zip.size() - 12}) {
    std::string changed = zip;
    ++changed[at];
    EXPECT_THAT(refusal("a.whl", changed), HasSubstr("malformed")) << at;
  }
  EXPECT_THAT(refusal("a.whl", zip + "more"), HasSubstr("after its end"));
  EXPECT_THAT(refusal("a.whl", make_zip({{"x", "1"}, {"./x", "2"}})), HasSubstr("two different"));
  EXPECT_THAT(refusal("a.whl", make_zip({{"x", "1"}, {"x/y", "2"}})), HasSubstr("conflicts"));
  expect_files(unpacked("a.whl", make_zip({{"x", "1"}, {"x", "1"}})), {{"x", "1"}});
}

TEST_F(Unpack, EveryCutIsRefused) {
  const Items items{{"a", "some text, some text"}, {"info/b", "b"}};
  for (const auto& [name, bytes] :
       {std::pair("a.whl", make_zip(items, {.descriptors = true})),
        std::pair("a.conda", make_conda(items, {ZipStyle::stored, true})),
        std::pair("a.tar.gz", gzip(make_tar(items))),
        std::pair("a.tar.bz2", bzip2(make_tar(items)))}) {
    for (size_t size = 0; size < bytes.size(); size += 3) {
      EXPECT_THAT(refusal(name, bytes.substr(0, size)), HasSubstr("malformed")) << name << size;
    }
  }
}

TEST_F(Unpack, RefusesWhatIsPastTheLimits) {
  EXPECT_THAT(
      refusal("a.whl", make_zip({{replace_all(std::string(kMaxDepth, 'd'), "d", "d/") + "x", ""}})),
      HasSubstr("levels of directories"));
  EXPECT_THAT(refusal("a.tar", make_tar({{std::string(kMaxPathBytes + 1, 'x'), ""}})),
              HasSubstr("path of over"));
  // Refused by its header, before a byte is written.
  EXPECT_THAT(refusal("a.tar", make_tar({{"pax", "19 size=9000000000\n", Kind::pax}, {"x", ""}})),
              HasSubstr("expands"));
  // Not even what is thrown away may be endless.
  std::string bomb = zstd(make_tar({}));
  const std::string zeros = zstd(std::string(8 << 20, '\0'));
  for (int count = 0; count < 40; ++count) bomb += zeros;
  EXPECT_THAT(refusal("a.tar.zst", bomb), HasSubstr("expands"));
}

const std::string kBuildPrefix = "/home/builder/placehold_placehold";

std::string paths_json(const std::string& mode, const std::string& placeholder = kBuildPrefix) {
  return fmt::format(
      R"({{"paths": [{{"_path": "plain"}}, {{"_path": "x", "file_mode": "{}", "prefix_placeholder": "{}"}}]}})",
      mode, placeholder);
}

TEST_F(Unpack, ReplacesATextPrefixOnlyWhereListed) {
  const std::string text = fmt::format("#!{0}/bin/sh\n{0}", kBuildPrefix);
  const std::string patched = fmt::format("#!{0}/bin/sh\n{0}", kPlaceholderPrefix);
  const Item listing{"info/paths.json", paths_json("text")};
  const Entry entry =
      unpacked("a.conda", make_conda({{"x", text, Kind::file, true}, {"plain", text}, listing}));
  expect_files(entry, {{"x", patched, Kind::file, true}, {"plain", text}, listing});
  EXPECT_EQ(entry.find("x")->detail, "#!/nonexistent/envctl/bin/sh");
}

TEST_F(Unpack, ABinaryPrefixKeepsItsStringsLengthWhereverChunksEnd) {
  const Item listing{"info/paths.json", paths_json("binary")};
  const std::string padding(2 * (kBuildPrefix.size() - kPlaceholderPrefix.size()), '\0');
  for (size_t before = 0; before < 90; before += 7) {
    const std::string lead(fetch::kChunkBytes - before, '.');
    const auto with = [&](std::string_view prefix, const std::string& pad) {
      return fmt::format("{0}{1}/lib:{1}/x{2}{3}next{3}{1}{1}{2}", lead, prefix, pad, '\0');
    };
    expect_files(unpacked("a.conda", make_conda({{"x", with(kBuildPrefix, "")}, listing})),
                 {{"x", with(kPlaceholderPrefix, padding)}, listing});
  }
}

TEST_F(Unpack, RefusesABinaryPrefixThatIsTooShort) {
  EXPECT_THAT(refusal("a.conda",
                      make_conda({{"x", "/p"}, {"info/paths.json", paths_json("binary", "/p")}})),
              HasSubstr("too short"));
}

TEST_F(Unpack, ReadsTheOldHasPrefix) {
  const Item listing{"info/has_prefix", "old\n" + kBuildPrefix + " text \"a b\"\n"};
  const Items items{{"old", "/opt/anaconda1anaconda2anaconda3"}, {"a b", kBuildPrefix}, listing};
  const std::string prefix(kPlaceholderPrefix);
  expect_files(unpacked("a.tar.bz2", bzip2(make_tar(items))),
               {{"old", prefix}, {"a b", prefix}, listing});
}

}  // namespace
}  // namespace envctl::store
