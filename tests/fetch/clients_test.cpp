#include "base/hash.hpp"
#include "clients/client_calls.hpp"
#include "clients/conda_solve.hpp"
#include "fetch/fetch.hpp"
#include "support/testing.hpp"

namespace envctl::fetch {
namespace {

using namespace envctl::testing;

// Each file's content is its name. The clients are scripts that log their calls; pip cannot stream.
class Clients : public ::testing::Test {
 protected:
  Record offer(const std::string& file, Source source = Source::pypi) const {
    write_file(root_ / "index" / file, file);
    return {.name = file.substr(0, 1),
            .version = Version::parse("1"),
            .origin = source == Source::conda_forge ? Origin(CondaFile()) : PypiFile(),
            .file = file,
            .sha256 = sha256(file)};
  }

  void install(const std::string& name, std::string_view body) const {
    write_file(
        root_ / "bin" / name,
        fmt::format("#!/bin/sh\nPATH=/usr/bin:/bin\ncd {}\necho \"$*\" >>log\n{}\n", root_, body),
        0755);
  }

  void fetch(const std::vector<Record>& records) {
    Reporter quiet;
    download(records, root_ / "out", options_, quiet);
  }

  Strings calls() const {
    const std::string log = read_file_if_exists(root_ / "log").value_or("");
    const auto lines = split_lines(log);
    return {lines.begin(), lines.end()};
  }

  static constexpr std::string_view kPip =
      R"([ -z "$ENVCTL_PIP_STREAMS" ] || { rm log; exit 1; }
         while [ "$1" != --dest ]; do shift; done; cp -r index "$2"; cat "$4" >>pins)";
  static constexpr std::string_view kConda =
      R"(mkdir -p "$CONDA_PKGS_DIRS/channel"; cp index/* "$CONDA_PKGS_DIRS/channel")";

  TempFolder folder_;
  Path root_ = folder_.path();
  Options options_;
  ScopedVariable path_{"PATH", (root_ / "bin").native()};
  ScopedVariable home_{"HOME", root_.native()};
  ScopedVariable mamba_{"MAMBA_EXE", std::nullopt};
  ScopedVariable mamba_root_{"MAMBA_ROOT_PREFIX", std::nullopt};
  ScopedVariable conda_{"CONDA_EXE", std::nullopt};
  ScopedVariable caches_{"CONDA_PKGS_DIRS", std::nullopt};
};

TEST_F(Clients, PipGetsHashesAndTagsInOneCall) {
  install("pip", kPip);
  const Record binary = offer("a-1-cp311-cp311-manylinux1_x86_64.manylinux_2_5_x86_64.whl");
  fetch({binary, offer("b-2-py2.py3-none-any.whl"), offer("c-3-cp38-abi3-linux_x86_64.whl")});
  EXPECT_THAT(calls(), ElementsAre(AllOf(
                           HasSubstr("--python-version=3.11"), HasSubstr("--abi=abi3"),
                           HasSubstr("--platform=manylinux_2_5_x86_64"), HasSubstr("--no-deps"))));
  EXPECT_THAT(read_file(root_ / "pins"), HasSubstr("a==1 --hash=sha256:" + binary.sha256));
  EXPECT_EQ(list_folder(root_ / "out/pypi").size(), 3U);
  EXPECT_THAT(list_folder(root_ / "out"), ElementsAre("pypi"));
}

TEST_F(Clients, WheelsThatCannotShareACallGetTheirOwn) {
  std::vector<Record> records{offer("a-1-cp311-cp311-any.whl"), offer("b-1-cp312-cp312-any.whl"),
                              offer("a-2-py3-none-any.whl"), offer("d-1-py3-none-any.whl"),
                              offer("e-1.tar.gz")};
  const Record* at = records.data();
  EXPECT_THAT(clients::pip_batches({at, at + 1, at + 2, at + 3, at + 4}, {}, 1),
              UnorderedElementsAre(clients::Batch{at, at + 3}, clients::Batch{at + 1, at + 2},
                                   clients::Batch{at + 4}));
}

TEST_F(Clients, LargeWheelsAreSharedEvenly) {
  std::vector<Record> records;
  for (const uint64_t megabytes : {900, 500, 300, 200}) {
    records.push_back(offer(fmt::format("w{}-1-py3-none-any.whl", megabytes)));
    records.back().size = megabytes << 20;
  }
  const Record* at = records.data();
  EXPECT_THAT(clients::pip_batches({at, at + 1, at + 2, at + 3}, {}, 2),
              ElementsAre(clients::Batch{at + 1, at + 2, at + 3}, clients::Batch{at}));
}

TEST_F(Clients, PipDownloadsWhatItsStreamBrokeOffIn) {
  const std::vector records{offer("a-1-py3-none-any.whl"), offer("b-1-py3-none-any.whl"),
                            offer("c-1-py3-none-any.whl")};
  install("pip", fmt::format(R"([ -z "$ENVCTL_PIP_STREAMS" ] || exec printf %020d%s 20 {} 20 b-1
                                {})",
                             records[0].file, kPip));
  fetch(records);
  EXPECT_THAT(split_lines(read_file(root_ / "pins")).size(), 2U);
  for (const Record& each : records)
    EXPECT_EQ(read_file(root_ / "out/pypi" / each.file), each.file);
}

TEST_F(Clients, TheirFilesAreStillChecked) {
  install("micromamba", kConda);
  const Record record = offer("a-1-0.conda", Source::conda_forge);
  write_file(root_ / "index/a-1-0.conda", "other");
  EXPECT_THAT(error_of([&] { fetch({record}); }),
              HasSubstr("`conda-forge/a-1-0.conda` does not match"));
}

TEST_F(Clients, AFailureIsQuotedWithoutCredentials) {
  install("pip", "echo 'cannot reach https://me:secret@example.org/simple' >&2; exit 1");
  EXPECT_THAT(error_of([&] { fetch({offer("a-1-py3-none-any.whl")}); }),
              AllOf(HasSubstr("a-1-py3-none-any.whl"), HasSubstr("cannot reach"),
                    Not(HasSubstr("secret"))));
}

TEST_F(Clients, CondaIsCalledOnceAndKeepsItsIndex) {
  make_folders(root_ / ".conda/pkgs/cache");
  install("micromamba", fmt::format(R"(touch "$CONDA_PKGS_DIRS/cache/index"; {})", kConda));
  fetch({offer("a-b-1.0-h1_0.conda", Source::conda_forge),
         offer("c-2-0.tar.bz2", Source::conda_forge)});
  EXPECT_THAT(calls(), ElementsAre(AllOf(HasSubstr(" a-b==1.0=h1_0"), HasSubstr(" c==2=0"))));
  EXPECT_TRUE(is_file(root_ / ".conda/pkgs/cache/index"));
}

TEST_F(Clients, ACondaConflictNamesWhatIsMissingAndWhatDoesNotFit) {
  write_file(root_ / "report", R"({"log_history": [{"message":
      "Could not solve\n a =1 * is not installable\n b =1 * does not exist"}],
      "solver_problems": ["unsupported request", "package a-1-py37_0 requires d"]})");
  install("micromamba", "cat report; exit 1");
  std::vector<Requirement> wanted;
  for (const char* name : {"conda::a", "conda::b", "conda::c", "conda::a"})
    wanted.push_back(Requirement::parse(name));
  const auto answer = clients::solve_on_conda(wanted, {}, root_);
  ASSERT_FALSE(answer);
  EXPECT_THAT(answer.conflict().involved, ElementsAre("conda::a", "conda::b"));
  EXPECT_THAT(answer.conflict().refusal.what(),
              AllOf(HasSubstr("for a, b, c:"), HasSubstr("requires d"),
                    HasSubstr("b =1 * does not"), Not(HasSubstr("unsupported"))));
}

TEST_F(Clients, ABatchThatDoesNotSolveIsAskedForInHalves) {
  install("conda",
          fmt::format(R"(case "$*" in *==*==*) echo Could not solve; exit 1;; esac; {})", kConda));
  fetch({offer("a-1-0.conda", Source::conda_forge), offer("b-1-0.conda", Source::conda_forge)});
  EXPECT_EQ(calls().size(), 3U);

  install("conda", "echo no network; exit 1");
  const std::vector more{offer("c-1-0.conda", Source::conda_forge),
                         offer("d-1-0.conda", Source::conda_forge)};
  EXPECT_THAT(error_of([&] { fetch(more); }), HasSubstr("no network"));
  EXPECT_EQ(calls().size(), 4U);
}

TEST_F(Clients, ASecondBuildOfANameGetsACallOfItsOwn) {
  install("conda", kConda);
  Record renamed = offer("a-2-0.conda", Source::conda_forge);
  renamed.name = "other";
  fetch({renamed, offer("a-1-0.conda", Source::conda_forge),
         offer("b-1-0.conda", Source::conda_forge)});
  EXPECT_THAT(calls(), ElementsAre(AllOf(HasSubstr("a==1"), HasSubstr("b==1")), HasSubstr("a==2")));
}

TEST_F(Clients, AFileInTheSitesOwnCacheIsFound) {
  install("conda", R"(echo "{\"pkgs_dirs\": [\"$PWD/index\"]}")");
  fetch({offer("a-1-0.conda", Source::conda_forge)});
  EXPECT_TRUE(is_file(root_ / "out/conda-forge/a-1-0.conda"));
}

TEST_F(Clients, TheyFetchOnlyWhatTheMirrorAndTheFolderLack) {
  install("pip", kPip);
  const std::vector records{offer("a-1-py3-none-any.whl"), offer("b-1-py3-none-any.whl")};
  write_file(root_ / "mirror/pypi" / records[0].file, records[0].file);
  options_.mirror = (root_ / "mirror").native();
  fetch(records);
  fetch(records);
  EXPECT_THAT(split_lines(read_file(root_ / "pins")).size(), 1U);
}

TEST_F(Clients, WhatIsOutOfReachIsNamed) {
  const std::vector records{offer("a-1-py3-none-any.whl"),
                            offer("b-1-0.conda", Source::conda_forge)};
  const auto complaint = [&] { return error_of([&] { require_reachable(records, options_); }); };
  EXPECT_THAT(complaint(), AllOf(HasSubstr("no micromamba"), HasSubstr("b-1-0.conda")));
  install("mamba", "");
  require_reachable(records, options_);  // It can bring a pip.
  options_.offline = true;
  EXPECT_THAT(complaint(),
              AllOf(HasSubstr("offline"), HasSubstr("pypi/a-1"), HasSubstr("conda-forge/b-1")));
  options_.mirror = (root_ / "typo").native();
  EXPECT_THAT(complaint(), HasSubstr("typo` is not a directory"));
}

}  // namespace
}  // namespace envctl::fetch
