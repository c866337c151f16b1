#include "base/fd.hpp"
#include "elf/fatbin.hpp"
#include "elf/object.hpp"
#include "support/elf_writer.hpp"
#include "support/testing.hpp"

namespace envctl::elf {
namespace {

using namespace testing;

ElfSpec sample_library() {
  return {.soname = "libx.so.1",
          .needed = {"liba.so", "libb.so"},
          .runpath = "$ORIGIN:/opt",
          .imports = {{"plain"}, {"versioned", "A_1", "liba.so"}, {.name = "maybe", .weak = true}},
          .exports = {{"bare"},
                      {"oldest", "X_1", "", false, true},
                      {"current", "X_2"},
                      {"retired", "X_2", "", false, true}}};
}

Strings image_names(std::string_view bytes) {
  Strings names;
  for (const GpuImage& image : gpu_images(bytes))
    names.push_back(image.code.str() + (image.code.ptx ? " " + image.ptx_version().str() : ""));
  return names;
}

TEST(Object, ReadsTheDynamicArrayWithNoSectionHeaders) {
  const std::string bytes = write_elf(sample_library());
  const Object object(bytes);
  EXPECT_EQ(object.kind(), Kind::library);
  EXPECT_EQ(object.soname(), "libx.so.1");
  EXPECT_THAT(object.needed(), ElementsAre("liba.so", "libb.so"));
  EXPECT_EQ(object.runpath(), "$ORIGIN:/opt");
  EXPECT_FALSE(object.rpath());
  EXPECT_FALSE(object.wants_exec_stack());
  EXPECT_THAT(object.version_definitions(), ElementsAre("libx.so.1", "X_1", "X_2"));
  ASSERT_EQ(object.version_needs().size(), 1);
  EXPECT_EQ(object.version_needs()[0].library, "liba.so");
}

TEST(Object, FindsSymbolsThroughEitherHashTable) {
  for (const bool gnu_hash : {true, false}) {
    ElfSpec spec = sample_library();
    spec.gnu_hash = gnu_hash;
    const std::string bytes = write_elf(spec);
    const Object object(bytes);
    const auto imports = object.imports();
    ASSERT_EQ(imports.size(), 3);
    EXPECT_EQ(imports[1].version, "A_1");
    EXPECT_TRUE(imports[2].weak);
    EXPECT_EQ(object.exports().size(), 4);
    for (const Query& query :
         {Query("bare"), Query("bare", "X_9"), Query("oldest"), Query("current"),
          Query("current", "X_2"), Query("retired", "X_2")}) {
      EXPECT_TRUE(object.defines(query)) << query.name << "@" << query.version;
    }
    for (const Query& query : {Query("plain"), Query("current", "X_1"), Query("retired")})
      EXPECT_FALSE(object.defines(query)) << query.name << "@" << query.version;
  }
}

TEST(Object, ListsTheImportsOfAFileThatExportsNothing) {
  const std::string bytes = write_elf({.imports = {{"one"}, {"two"}}});
  EXPECT_EQ(Object(bytes).imports().size(), 2);
}

TEST(Object, KnowsAProgramAndAnotherClass) {
  const MappedFile self("/proc/self/exe");
  const Object program(self.bytes());
  EXPECT_EQ(program.kind(), Kind::program);
  EXPECT_THAT(std::string(program.interpreter()), HasSubstr("ld-linux"));
  EXPECT_THAT(program.needed(), Contains("libc.so.6"));
  EXPECT_EQ(Object(write_elf({.foreign = true})).kind(), Kind::foreign);
}

TEST(Object, RefusesAFileCutAtAnyByte) {
  const std::string bytes = write_elf(sample_library());
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_THROW(Object(bytes.substr(0, size)), Error) << size;
  EXPECT_THAT(error_of([] { Object("INPUT(libx.so.1)"); }), HasSubstr("not an ELF file"));
}

TEST(Fatbin, ListsEachTargetOnce) {
  const std::string payload = write_fatbin({{80}, {90, 0, 0x100000}, {90, 84}}) +
                              std::string(24, '\0') + write_fatbin({{80}, {100, 0, 0x200000}});
  EXPECT_THAT(image_names(write_elf({.payload = payload})),
              ElementsAre("sm_80", "sm_90a", "sm_100f", "compute_90 8.4"));
  EXPECT_THAT(image_names(write_elf({})), IsEmpty());
}

TEST(Fatbin, IsFoundAcrossTheEdgeOfAReadWindow) {
  const size_t before = write_elf({}).size();
  for (size_t shift = 0; shift < 20; ++shift) {
    const std::string gap((1 << 16) - before - shift, '\0');
    EXPECT_THAT(image_names(write_elf({.payload = gap + write_fatbin({{75}})})),
                ElementsAre("sm_75"));
  }
}

}  // namespace
}  // namespace envctl::elf
