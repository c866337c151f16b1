#include "resolve/repair.hpp"

#include "resolve/world.hpp"
#include "support/testing.hpp"

namespace envctl::testing {
namespace {

// An index with one release of one package.
class OneRelease : public resolve::ReleaseHistory {
 public:
  explicit OneRelease(std::string day) : day_(std::move(day)) {}

  StringMap days_of(const std::vector<Capability>& /*releases*/) override {
    return {{"paper", day_}};
  }
  std::optional<Version> newest(const Requirement& /*range*/, const std::string& /*day*/) override {
    return std::nullopt;
  }
  std::optional<Version> oldest(const Requirement& /*range*/) override { return std::nullopt; }

 private:
  std::string day_;
  std::optional<Version> newest_of_any_kind(const Requirement& range,
                                            const std::string& day) override {
    return newest(range, day);
  }
  Strings days_of_code() override { return {}; }
};

// For a package of that day that fails under Python 3.12.
Strings repairs_for(const std::string& day, const Strings& fixed = {},
                    const Strings& involved = {"python", "paper"}) {
  const Lock lock{.packages = {{.name = "paper", .version = Version::parse("1.0")},
                               {.name = "python", .version = Version::parse("3.12.1")}}};
  const resolve::Fault fault{"paper", "it fails", involved};
  OneRelease history(day);
  Strings specs;
  for (const Repairs& each :
       resolve::propose_repairs(fault, lock, fixed, World().manifest, history))
    specs.push_back(each.front().requirement.str());
  return specs;
}

TEST(Repair, APackageMayNotKnowThePythonThatCameJustBeforeIt) {
  EXPECT_THAT(repairs_for("2022-11-23"), ElementsAre("python<3.12", "python<3.11"));
  EXPECT_THAT(repairs_for("2024-01-01"), ElementsAre("python<3.12"));
}

TEST(Repair, AnEarlierPythonIsTriedThoughTheTracebackDoesNotNameIt) {
  EXPECT_THAT(repairs_for("2022-11-23", {}, {"paper"}), ElementsAre("python<3.12"));
}

TEST(Repair, PythonStaysIfThePackageIsMuchNewerOrTheUserNamedIt) {
  EXPECT_THAT(repairs_for("2025-01-01"), ElementsAre());
  EXPECT_THAT(repairs_for("2022-11-23", {"python"}), ElementsAre());
}

TEST(Repair, ARemovedModuleOrAnUndatedCondaBuildTakesAnEarlierPython) {
  const Lock lock{.packages = {*World().manifest.offering("fsspec").front(),
                               {.name = "python", .version = Version::parse("3.13.1")}}};
  const auto first_for = [&](const resolve::Fault& fault) {
    OneRelease history("");
    return resolve::propose_repairs(fault, lock, {}, World().manifest, history)
        .at(0)
        .front()
        .requirement.str();
  };
  EXPECT_EQ(first_for({.missing_module = "imp", .missing_name = "imp", .is_use = true}),
            "python<3.12");
  EXPECT_EQ(first_for({"fsspec", "it fails"}), "python<3.13");
}

}  // namespace
}  // namespace envctl::testing
