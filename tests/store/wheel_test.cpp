#include "spec/wheel.hpp"

#include "base/hash.hpp"
#include "store/entry.hpp"
#include "support/testing.hpp"

namespace envctl {
namespace {

using namespace envctl::testing;

TEST(Wheel, ReadsItsName) {
  const WheelName wheel = WheelName::parse("Foo_Bar-1.0+cu121-2-py2.py3-none-a_1.b_2.whl");
  EXPECT_EQ(wheel.name, "foo-bar");
  EXPECT_EQ(wheel.version.str(), "1.0+cu121");
  EXPECT_EQ(wheel.build, "2");
  EXPECT_THAT(wheel.pythons, ElementsAre("py2", "py3"));
  EXPECT_THAT(wheel.platforms, ElementsAre("a_1", "b_2"));
  EXPECT_THAT(error_of([] { WheelName::parse("foo.whl"); }), HasSubstr("not the name of a wheel"));
}

TEST(Wheel, ReadsMetadataUpToItsBody) {
  const auto metadata = WheelMetadata::parse(
      "\xEF\xBB\xBFname: Foo.Bar\r\nVersion: 2\r\nLicense: MIT\r\n        \r\n        Name: no\r\n"
      "Requires-Dist: a;\r\n extra == 'x'\r\nRequires-Dist: b\r\nProvides-Extra: X_y\r\n\r\n"
      "Requires-Dist: prose\r\n");
  EXPECT_EQ(metadata.name, "foo-bar");
  EXPECT_THAT(metadata.requires_dist, ElementsAre("a; extra == 'x'", "b"));
  EXPECT_THAT(metadata.extras, ElementsAre("x-y"));
  EXPECT_THAT(error_of([] { WheelMetadata::parse("Name: a"); }), HasSubstr("`Version` is missing"));
}

TEST(Wheel, TakesANewerMinorFormatButNoMajorOne) {
  const auto info = WheelInfo::parse("Wheel-Version: 1.9\nRoot-Is-Purelib: True\nTag: a\nTag: b\n");
  EXPECT_TRUE(info.newer_minor);
  EXPECT_THAT(error_of([] { WheelInfo::parse("Wheel-Version: 2.0"); }),
              HasSubstr("upgrade envctl"));
}

TEST(Wheel, RecordIsCsv) {
  const std::vector<RecordRow> rows{{"a,\"b\"\n.py", "sha256=x", 3}, {"c/d", "", std::nullopt}};
  EXPECT_EQ(parse_wheel_record(format_wheel_record(rows)), rows);
  EXPECT_THAT(parse_wheel_record("\r\n.\\c\\d\r\n\r\n"), ElementsAre(rows[1]));
  EXPECT_EQ(record_hash(sha256("")), "sha256=47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU");
}

TEST(Wheel, HasOneDistInfo) {
  store::Entry entry{.members = {{"A-1.dist-info/METADATA"}, {"a/vendored-1.dist-info/METADATA"}}};
  EXPECT_EQ(dist_info_of(entry), "A-1.dist-info");
  entry.members.push_back({"b-1.dist-info/METADATA"});
  EXPECT_THAT(error_of([&] { dist_info_of(entry); }), HasSubstr("has 2"));
}

}  // namespace
}  // namespace envctl
