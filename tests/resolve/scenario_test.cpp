// Runs each [[scenario]] of scenarios/*.toml against scenarios/world.toml.
//
//   project          the envctl.toml
//   before, on       an earlier envctl.toml whose lock is there, and the day that it was made
//   update, offline  as on the command line
//   has, lacks       labels, or `label source`, that the lock has; names that it lacks
//   refusal          parts of the error instead
//   notices          parts of what the user is told
//   fetched          the only releases that may be downloaded
//   questions        how often an index may be asked
#include "base/files.hpp"
#include "resolve/world.hpp"
#include "support/testing.hpp"

namespace envctl::testing {
namespace {

Strings descriptions_of(const Lock& lock) {
  Strings lines;
  for (const Record& record : lock.packages) {
    lines.push_back(record.label());
    lines.push_back(fmt::format("{} {}", record.label(), source_name(record.source())));
    if (record.build_only) lines.push_back(record.label() + " build-only");
    if (!record.recipe) continue;
    lines.push_back(record.label() + " built");
    for (const auto& [name, value] : record.recipe->variables)
      lines.push_back(fmt::format("{} built like {}", record.label(), value));
  }
  return lines;
}

class Scenario : public ::testing::Test {
 public:
  explicit Scenario(Toml table) : table_(std::move(table)) {}

  void TestBody() override {
    table_.allow_only({"name", "project", "before", "on", "update", "offline", "has", "lacks",
                       "refusal", "fetched", "questions", "notices"});
    std::optional<Lock> previous;
    world_.providers.today = table_.text("on");
    if (table_.find("before") != nullptr) previous = world_.resolve(table_.text("before"));
    world_.providers.today.clear();
    world_.providers.questions = 0;
    world_.providers.fetched.clear();

    Lock lock;
    const auto resolve = [&] {
      lock = world_.resolve(table_.text("project"), previous ? &*previous : nullptr,
                            {.names = table_.strings("update")}, table_.boolean("offline"));
    };
    if (table_.find("refusal") != nullptr) {
      const std::string error = error_of(resolve);
      for (const std::string& part : table_.strings("refusal")) EXPECT_THAT(error, HasSubstr(part));
    } else {
      resolve();
      EXPECT_THAT(descriptions_of(lock), ::testing::IsSupersetOf(table_.strings("has")));
      for (const std::string& name : table_.strings("lacks"))
        EXPECT_EQ(lock.provider_of(name), nullptr) << name;
    }
    for (const std::string& part : table_.strings("notices"))
      EXPECT_THAT(world_.notices, ::testing::Contains(HasSubstr(part)));
    if (table_.find("fetched") != nullptr) {
      EXPECT_EQ(world_.providers.fetched, table_.strings("fetched"));
    }
    if (table_.find("questions") != nullptr) {
      EXPECT_EQ(world_.providers.questions, table_.number("questions"));
    }
  }

 private:
  Toml table_;
  World world_;
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): GoogleTest lists its tests before main
const bool kRegistered = [] {
  for (const std::string& file : list_folder(scenario_directory())) {
    const Toml scenarios = Toml::read(scenario_directory() / file);
    for (const Toml& table : scenarios.items("scenario")) {
      ::testing::RegisterTest(
          Path(file).stem().c_str(), replace_all(table.text("name"), " ", "_").c_str(), nullptr,
          nullptr, __FILE__, __LINE__, [table]() -> Scenario* { return new Scenario(table); });
    }
  }
  return true;
}();

}  // namespace
}  // namespace envctl::testing
