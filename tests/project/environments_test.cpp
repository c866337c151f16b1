#include "base/toml_edit.hpp"
#include "project/project.hpp"
#include "support/testing.hpp"

namespace envctl::testing {
namespace {

constexpr const char* kTop = R"(profile = "cpu"
packages = ["aa"]
constraints = ["bb<2"]
variables = { A = "1", B = "2" }
target.driver = "535.104.05"
)";

TEST(Environments, PackagesAndVariablesAddAndOtherKeysReplace) {
  const Project gpu = parse_project(std::string(kTop) + R"([environments.Big_GPU]
profile = "cuda"
packages = ["cc"]
constraints = []
variables.B = "3"
target.gpus = ["A100"])",
                                    "p", "big-gpu");
  EXPECT_THAT(gpu.request().lines(),
              ElementsAre("gpu sm_80", "package aa", "package cc", "profile cuda"));
  EXPECT_EQ(gpu.variables, (StringMap{{"A", "1"}, {"B", "3"}}));
}

TEST(Environments, AnEditReachesItsEnvironmentHoweverThatIsWritten) {
  for (const char* spelling : {"", "[environments.dev]", "[environments.Dev.variables]\nC = '1'",
                               "[environments]\ndev = {}", "[environments]\ndev.portable = true",
                               "environments.dev.portable = true",
                               "[environments.dev]\nportable = true\n[environments.other]"}) {
    SCOPED_TRACE(spelling);
    TomlEditor editor(std::string(kTop) + spelling, "p", {{"environments", "dev"}, {"packages"}});
    editor.add_scope();
    editor.append_items("packages", {"cc"});
    editor.append_items("constraints", {"dd<3"});
    editor.set("target", "glibc", "'2.28'");
    EXPECT_THAT(parse_project(editor.text(), "p", "dev").request().lines(),
                ElementsAre("constraint bb<2", "constraint dd<3", "driver 535.104.05", "glibc 2.28",
                            "package aa", "package cc", "profile cpu"));
    EXPECT_EQ(parse_project(editor.text(), "p").request(), parse_project(kTop, "p").request());
  }
}

TEST(Environments, OnePartGoesBackAlone) {
  const std::string earlier = "packages = ['a']\n\n# Mine\n[environments.dev]\npackages = ['b']\n";
  const std::string now =
      "packages = ['x']\n[environments.dev]\npackages = ['y']\n[tasks]\nt = 'u'\n";
  EXPECT_EQ(with_environment_from(earlier, now, "dev"),
            "packages = ['x']\n\n# Mine\n[environments.dev]\npackages = ['b']\n[tasks]\nt = 'u'\n");
  EXPECT_EQ(with_environment_from(earlier, now, ""),
            "packages = ['a']\n[environments.dev]\npackages = ['y']\n");
}

}  // namespace
}  // namespace envctl::testing
