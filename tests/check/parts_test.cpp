#include "check/host_paths.hpp"
#include "check/names.hpp"
#include "check/verdict_cache.hpp"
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

TEST(Names, OfRenamedLibrariesLoseTheirHashes) {
  EXPECT_EQ(original_soname("libcudnn-463fd6d5.so.8.9.7"), "libcudnn.so.8.9.7");
  EXPECT_EQ(original_soname("libx-040039e1-0352e75f.so.5"), "libx.so.5");
  EXPECT_EQ(original_soname("libglib-2.0.so.0"), "libglib-2.0.so.0");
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
  const Finding warning{Kind::driver, Severity::warning, "/g1/x.so",     "x", {"in /g1"}, "fix",
                        "x 1",        "torch",           "libcuda.so.1", true};
  save_verdict(file, "/g1", {{warning}, 7, 2}, {library});

  const auto kept = load_verdict(file, "/g2");
  ASSERT_TRUE(kept);
  EXPECT_EQ(kept->libraries, 7);
  EXPECT_EQ(kept->findings.at(0).object, "/g2/x.so");
  EXPECT_EQ(kept->findings.at(0).kind, Kind::driver);
  const Finding& found = kept->findings.at(0);
  EXPECT_THAT((Strings{found.package, found.label, found.culprit, found.missing}),
              ElementsAre("x", "x 1", "torch", "libcuda.so.1"));
  EXPECT_TRUE(found.urgent);
  write_file(library, "now it exists");
  EXPECT_FALSE(load_verdict(file, "/g2"));
  write_file(file, "{\"format\": 2, \"stamps\": [3]");
  EXPECT_FALSE(load_verdict(file, "/g2"));
}

}  // namespace
}  // namespace envctl::check
