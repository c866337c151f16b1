#include "check/host_paths.hpp"
#include "check/names.hpp"
#include "check/verdict.hpp"
#include "support/testing.hpp"

namespace envctl::check {
namespace {

using namespace testing;

constexpr const char* kOldAbi = "_ZN3c104failEPKcRKSs";
constexpr const char* kNewAbi =
    "_ZN3c104failEPKcRKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE";

TEST(Names, OfBothStringAbisAreRecognisedAsOne) {
  EXPECT_EQ(demangle(kNewAbi), "c10::fail(char const*, std::__cxx11::string const&)");
  EXPECT_EQ(without_string_abi(kNewAbi), without_string_abi(kOldAbi));
  EXPECT_EQ(without_string_abi("_ZNK1a4nameB5cxx11Ev"), without_string_abi("_ZNK1a4nameEv"));
  EXPECT_EQ(demangle("ncclSend"), "ncclSend");
}

TEST(Names, OfOverloadsShareAStem) {
  EXPECT_EQ(overload_stem(kOldAbi), overload_stem(kNewAbi));
  EXPECT_EQ(overload_stem("_ZNK1a4nameB5cxx11Ev"), overload_stem("_ZN1a4nameEi"));
  EXPECT_NE(overload_stem("_ZN1aC1Ev"), overload_stem("_ZN1aD1Ev"));
  EXPECT_EQ(overload_stem("_Z3fooi"), "3foo");
  for (const char* name : {"foo", "_Z", "_ZN", "_ZN99x"}) EXPECT_EQ(overload_stem(name), "");
}

TEST(LoaderCache, IsReadAloneOrBehindTheOldFormat) {
  const std::string cache = read_file(kHostCacheFile);
  const auto paths = parse_loader_cache(cache);
  EXPECT_TRUE(is_file(paths.at("libc.so.6")));
  const std::string old_table = std::string("ld.so-1.7.0\0\1\0\0\0", 16) + std::string(16, '\0');
  EXPECT_EQ(parse_loader_cache(old_table + cache.substr(cache.find("glibc-ld.so.cache"))), paths);
  EXPECT_THAT(parse_loader_cache(cache.substr(0, 100)), IsEmpty());
}

TEST(Verdict, ServesAnotherGenerationUntilAHostFileChanges) {
  const TempFolder folder;
  const Path file = folder.path() / "cache/key";
  const std::string library = (folder.path() / "libhost.so").string();
  const Finding warning{Kind::driver, Severity::warning, "/g1/x.so", "x 1", {"in /g1"}, "mend"};
  keep_verdict(file, "/g1", {{warning}, 7, 2}, {library});

  const auto kept = recall_verdict(file, "/g2");
  ASSERT_TRUE(kept);
  EXPECT_EQ(kept->libraries, 7);
  EXPECT_EQ(kept->findings.at(0).object, "/g2/x.so");
  EXPECT_EQ(kept->findings.at(0).kind, Kind::driver);
  write_file(library, "now it exists");
  EXPECT_FALSE(recall_verdict(file, "/g2"));
  write_file(file, "{\"format\": 1, \"stamps\": [3]");
  EXPECT_FALSE(recall_verdict(file, "/g2"));
}

}  // namespace
}  // namespace envctl::check
