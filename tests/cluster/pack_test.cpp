#include <sys/stat.h>
#include <zstd.h>

#include <random>
#include <set>

#include "base/process.hpp"
#include "cluster/reader.hpp"
#include "cluster/unpack.hpp"
#include "cluster/writer.hpp"
#include "store/entry.hpp"
#include "support/testing.hpp"

namespace envctl::cluster {
namespace {

using namespace envctl::testing;
using Kind = Member::Kind;

class PackTest : public ::testing::Test {
 protected:
  void add(const std::string& path, const std::string& text, Kind kind = Kind::file) {
    texts[index.members.size()] = text;
    index.members.push_back({kind, path, text.size()});
  }

  void add_random_tree(unsigned seed) {
    std::mt19937 random(seed);
    std::string folder = "d";
    index = {.frame_size = 256 * (1 + random() % 9), .members = {{Kind::folder, folder}}};
    add("first", "1", Kind::program);
    for (int i = 0; i < 40; ++i) {
      const std::string path =
          fmt::format("{}/{} \n\xff{}", folder, i, std::string(random() % 100, 'n'));
      std::string text(random() % 3 == 0 ? 512 * (random() % 3) : random() % 5000, '\0');
      std::ranges::generate(text, [&] { return static_cast<char>(random()); });
      add(path, text, i % 3 == 0 ? Kind::program : Kind::file);
      if (i % 7 == 0)
        index.members.push_back({Kind::link, path + "-link", 0, index.members.size() - 1});
      if (i % 11 == 0) index.members.push_back({Kind::folder, folder = path + "-folder"});
    }
  }

  void write() {
    const auto read = [&](const TarLayout::Slice& slice) {
      texts.at(slice.member).copy(slice.bytes.data(), slice.bytes.size(), slice.offset);
    };
    write_pack(index, read, file, quiet);
  }

  Path extract() {
    Path out = work.path() / "out";
    remove_tree(out);
    make_folders(out);
    Pack(file).extract(out, quiet);
    return out;
  }

  void expect_members_in(const Path& folder) {
    for (size_t i = 0; i < index.members.size(); ++i) {
      const Member& member = index.members[i];
      const Path path = folder / member.path;
      if (member.kind == Kind::link) {
        EXPECT_TRUE(fs::equivalent(path, folder / index.members[member.original].path));
      } else if (member.has_bytes()) {
        EXPECT_EQ(read_file(path), texts[i]) << member.path;
        EXPECT_EQ(fs::status(path).permissions() & S_IRWXU, member.mode() & S_IRWXU);
      }
    }
  }

  // Gives the one frame other contents, with all checksums in order.
  void replace_frame(const std::string& plain) {
    Index forged = Pack(file).index();
    std::string frame(ZSTD_compressBound(plain.size()), '\0');
    frame.resize(ZSTD_compress(frame.data(), frame.size(), plain.data(), plain.size(), 1));
    forged.frames = {{frame.size(), store::hash_content(frame)}};
    const Fd out = open_file(file, O_WRONLY | O_TRUNC);
    write_at(out, kHeadSize, frame, file);
    finish_pack(out, forged, file);
  }

  std::string refusal() {
    return error_of([&] { extract(); });
  }

  TempFolder work;
  Path file = work.path() / "env.tar.zst";
  Index index;
  std::map<size_t, std::string> texts;
  Reporter quiet;
};

TEST_F(PackTest, RestoresAnyTreeWhereverTheFramesAreCut) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    add_random_tree(seed);
    write();
    expect_members_in(extract());
  }
}

TEST_F(PackTest, IsAnArchiveThatTarReads) {
  add_random_tree(1);
  write();
  const std::string packed = read_file(file);
  std::string stream(TarLayout(index.members).size(), '\0');
  ASSERT_EQ(ZSTD_decompress(stream.data(), stream.size(), packed.data(), packed.size()),
            stream.size());
  EXPECT_EQ(output_of({.argv = {"tar", "xmf", "-"}, .folder = work.path(), .input = stream}), "");
  expect_members_in(work.path());
}

TEST_F(PackTest, StatesSizesPastTheReachOfOctal) {
  const std::vector<Member> members{{Kind::file, "huge", 9ULL << 30}};
  std::string header(512, '\0');
  TarLayout(members).walk(0, header, [](auto to, auto text) { text.copy(to.data(), to.size()); },
                          {});
  EXPECT_THAT(run({.argv = {"tar", "tvf", "-"}, .input = header}).out, HasSubstr("9663676416"));
}

TEST_F(PackTest, DoesNotDependOnTheNumberOfThreads) {
  add_random_tree(2);
  std::set<std::string> results;
  for (const char* jobs : {"1", "3", "32"}) {
    const ScopedVariable threads("ENVCTL_JOBS", jobs);
    write();
    results.insert(read_file(file));
  }
  EXPECT_EQ(results.size(), 1);
}

TEST_F(PackTest, LeavesNothingWhenAFileCannotBeRead) {
  const ScopedVariable threads("ENVCTL_JOBS", "16");
  add_random_tree(3);
  const auto read = [](const TarLayout::Slice& slice) {
    if (slice.member == 1) throw Error("unreadable");
  };
  EXPECT_THAT(error_of([&] { write_pack(index, read, file, quiet); }), HasSubstr("unreadable"));
  EXPECT_THAT(list_folder(work.path()), IsEmpty());
}

TEST_F(PackTest, NoticesEveryChangedByteAndEveryCut) {
  add("a", "some text");
  write();
  const std::string sound = read_file(file);
  for (size_t at = 0; at < sound.size(); ++at) {
    std::string changed = sound;
    changed[at] ^= 1;
    write_file(file, changed);
    EXPECT_THAT(refusal(), HasSubstr("pack")) << at;
    write_file(file, sound.substr(0, at));
    EXPECT_THAT(refusal(), HasSubstr(at < 19 ? "not a pack" : "truncated")) << at;
  }
}

TEST_F(PackTest, RefusesANewerFormat) {
  write();
  write_at(open_file(file, O_WRONLY), 20, "\2", file);
  EXPECT_THAT(refusal(), HasSubstr("has format 2"));
}

TEST_F(PackTest, RefusesMembersThatLeadOutside) {
  for (const std::string path : {"../x", "/tmp/x", "d/../../x", "", "."}) {
    index.members = {{Kind::folder, "d"}, {Kind::folder, path}};
    write();
    EXPECT_THAT(refusal(), HasSubstr("is outside")) << path;
  }
}

TEST_F(PackTest, RefusesTheOtherArchitectureByName) {
  add("a", "text");
  index.arch = kHostArch == Arch::x86_64 ? Arch::aarch64 : Arch::x86_64;
  write();
  EXPECT_THAT(error_of([&] { require_runnable(read_index(open_file(file, O_RDONLY), file)); }),
              HasSubstr(fmt::format("is for {}, and this node is {}", index.arch, kHostArch)));
}

TEST_F(PackTest, RefusesMembersThatContradictEachOther) {
  const auto refusal_of = [](const std::vector<Member>& members) {
    return error_of([&] { parse_index(format_index({.members = members, .frames = {{}}})); });
  };
  EXPECT_THAT(refusal_of({{Kind::file, "a"}, {Kind::file, "a/b"}}),
              HasSubstr("has no parent directory"));
  EXPECT_THAT(refusal_of({{Kind::file, "a"}, {Kind::folder, "a"}}), HasSubstr("twice"));
  EXPECT_THAT(refusal_of({{Kind::link, "a", 0, 7}}), HasSubstr("links to a file that is not in"));
  EXPECT_THAT(refusal_of({{Kind::file, "a", UINT64_MAX}}), HasSubstr("larger than any disk"));
  EXPECT_THAT(refusal_of({{Kind::file, "a", 1 << 30}}), HasSubstr("do not match"));
}

TEST_F(PackTest, RefusesAFrameThatExpandsPastItsStatedSize) {
  add("a", "text");
  write();
  replace_frame(std::string(64 << 20, 'x'));
  EXPECT_THAT(refusal(), HasSubstr("stated size"));
  EXPECT_THAT(list_folder(work.path() / "out"), IsEmpty());
}

TEST_F(PackTest, RefusesAnArchiveThatTarWouldReadDifferently) {
  add("a", "text");
  write();
  replace_frame("../a" + std::string(TarLayout(index.members).size() - 4, '\0'));
  EXPECT_THAT(refusal(), HasSubstr("differs from its index"));
}

TEST_F(PackTest, RefusesWhatWouldNotFit) {
  index.members = {{Kind::file, "a", 1ULL << 60}};
  EXPECT_THAT(error_of([&] { require_room(index, work.path()); }), HasSubstr("needs space for"));
}

}  // namespace
}  // namespace envctl::cluster
