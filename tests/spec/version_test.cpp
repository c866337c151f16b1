#include "spec/version.hpp"

#include <map>

#include "spec/marker.hpp"
#include "spec/requirement.hpp"
#include "support/testing.hpp"

namespace envctl::testing {
namespace {

bool within(const char* range, const char* version) {
  return Specifier::parse(range).contains(Version::parse(version));
}

TEST(Version, SortsAsPep440Says) {
  const Strings ascending{"0.9",  "1.0.dev1", "1.0a1.dev2", "1.0a1",          "1.0b2",     "1.0rc1",
                          "1.0",  "1.0+abc",  "1.0+7",      "1.0.post1.dev0", "1.0.post1", "1.0.1",
                          "1.10", "2026b",    "2026c",      "1!0.1"};
  for (size_t i = 0; i + 1 < ascending.size(); ++i) {
    EXPECT_TRUE(Version::parse(ascending[i]) < Version::parse(ascending[i + 1])) << ascending[i];
  }
  EXPECT_TRUE(Version::parse("v1.0.0-RC.1") == Version::parse("1c1"));
}

TEST(Version, RefusesWhatIsNone) {
  for (const char* text : {"", "latest", "1..2", "1.0+", "1.0 2", "99999999999999999999999"}) {
    EXPECT_FALSE(Version::try_parse(text)) << text;
  }
}

TEST(Specifier, FollowsPep440) {
  EXPECT_TRUE(within("==2.2.*", "2.2.1"));
  EXPECT_FALSE(within("==2.2.*", "2.20"));
  EXPECT_TRUE(within("==2.1.2", "2.1.2+cu121"));
  EXPECT_FALSE(within("==2.1.2+cu118", "2.1.2+cu121"));
  EXPECT_TRUE(within("==2.1.*", "2.1.0a0+32f93b1"));
  EXPECT_FALSE(within("<2.1", "2.1.0a0"));
  EXPECT_FALSE(within(">1.0", "1.0.post1"));
  EXPECT_TRUE(within("~=1.4.2", "1.4.9"));
  EXPECT_FALSE(within("~=1.4.2", "1.5"));
  EXPECT_FALSE(within(">= 1, != 1.3.*", "1.3.2"));
}

TEST(Specifier, TakesCondaForms) {
  EXPECT_TRUE(within(">=1.2.13,<2.0a0", "1.3.1"));
  EXPECT_TRUE(within("1.2.*|>=3", "3.1"));
  EXPECT_FALSE(within("1.2.*|>=3", "2"));
  EXPECT_TRUE(within("=3.11", "3.11.9"));
  EXPECT_FALSE(within("3.11", "3.11.9"));
}

TEST(Specifier, CanLoseItsUpperLimit) {
  const auto or_later = [](const char* text) { return Specifier::parse(text).or_later().str(); };
  EXPECT_EQ(or_later("==1.13.1+cpu"), ">=1.13.1");
  EXPECT_EQ(or_later("~=1.4,!=1.5,<2"), ">=1.4");
  EXPECT_EQ(or_later(">1,==2.*"), ">1,>=2");
  EXPECT_EQ(or_later("<=3"), "");
  EXPECT_EQ(or_later("1.2.*|>=3"), "");
}

TEST(Requirement, IsNormalizedAndRoundTrips) {
  for (const auto& [written, normal] : std::map<std::string, std::string>{
           {"Transformer_Engine [PyTorch] (>= 2.0)", "transformer-engine[pytorch]>=2.0"},
           {"x;python_version<'3.9'", "x; python_version<'3.9'"},
           {"x @ https://example.org/a;b ; os_name=='posix'",
            "x @ https://example.org/a;b ; os_name=='posix'"},
           {"conda-forge::python_abi 3.12.* *_cp312", "conda::python_abi 3.12.* *_cp312"},
           {"conda::libblas * *mkl", "conda::libblas * *mkl"}}) {
    EXPECT_EQ(Requirement::parse(written).str(), normal);
    EXPECT_EQ(Requirement::parse(normal).str(), normal);
  }
}

TEST(Requirement, ErrorsQuoteTheText) {
  for (const char* text :
       {"torch 2.2", "torch==", "-x", "a[b", "a; python_verison>'3'", "a==1 2"}) {
    EXPECT_THAT(error_of([&] { Requirement::parse(text); }), HasSubstr(text));
  }
}

TEST(Marker, ComparesVersionsAndExtras) {
  const Interpreter python{Version::parse("3.11.7")};
  EXPECT_TRUE(marker_holds("platform_machine == 'x86_64'", python));
  EXPECT_TRUE(marker_holds("platform_machine == 'aarch64'", {python.python, Arch::aarch64}));
  EXPECT_TRUE(marker_holds("python_version > '3.9' and sys_platform == 'linux'", python));
  EXPECT_FALSE(
      marker_holds("(os_name == 'nt' or 'arm' in platform_machine) and extra == ''", python));
  EXPECT_TRUE(marker_holds("extra == 'Core_CU12'", python, "core-cu12"));
  EXPECT_TRUE(marker_holds("platform_system not in 'Windows Darwin'", python));
  EXPECT_THAT(error_of([&] { marker_holds(std::string(999, '('), python); }), HasSubstr("marker"));
}

}  // namespace
}  // namespace envctl::testing
