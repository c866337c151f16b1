// The driver's policy as a table. The installer is a fake that looks up each attempt's verdict.

#include "sync/driver.hpp"

#include <gmock/gmock.h>

namespace envctl::sync {
namespace {

// An attempt is known by its repairs and items, as in "leaf<2 twig<3"; the first is "".
// Its result is a list of faults, each "PACKAGE:TEXT" with a `?` in front if it is minor, or one of
// "conflict[:NAME]", "build:PACKAGE", "missing", "lacks:NAME" and "outage". One with none works.
struct Case {
  std::string name;
  std::map<std::string, Strings> results;
  /// By the fault's text.
  std::map<std::string, Strings> proposals;
  Strings tried;
  std::string chosen;
  Rules rules;
  Strings old_repairs;
  Strings optional;
};

const std::vector<Case>& cases() {
  static const std::vector<Case> table{
      {.name = "WhatWorksIsTriedOnce", .tried = {""}},
      {.name = "TheFirstRepairThatWorksIsKept",
       .results = {{"", {"p:a"}}, {"x<3", {"p:a"}}},
       .proposals = {{"a", {"x<3", "x<2", "y<2"}}},
       .tried = {"", "x<3", "x<2"},
       .chosen = "x<2"},
      {.name = "AnotherVersionInTheMessageIsTheSameFault",
       .results = {{"", {"p:needs 1.0"}}, {"x<3", {"p:needs 2.0"}}},
       .proposals = {{"needs 1.0", {"x<3"}}, {"needs 2.0", {"y<2"}}},
       .tried = {"", "x<3"}},
      {.name = "ARepairThatBreaksMoreIsNotKept",
       .results = {{"", {"p:a"}}, {"x<2", {"q:b", "r:c"}}},
       .proposals = {{"a", {"x<2", "y<2"}}, {"b", {"z<2"}}},
       .tried = {"", "x<2", "y<2"},
       .chosen = "y<2"},
      {.name = "AFaultBehindTheFirstIsFollowedUp",
       .results = {{"", {"p:a"}}, {"x<2", {"p:b"}}},
       .proposals = {{"a", {"x<2", "z<2"}}, {"b", {"y<2"}}},
       .tried = {"", "x<2", "x<2 y<2"},
       .chosen = "x<2 y<2"},
      {.name = "ADeadEndIsLeftForTheNextProposal",
       .results = {{"", {"p:a"}}, {"x<2", {"p:b"}}, {"x<2 y<2", {"p:b"}}},
       .proposals = {{"a", {"x<2", "z<2"}}, {"b", {"y<2"}}},
       .tried = {"", "x<2", "x<2 y<2", "z<2"},
       .chosen = "z<2"},
      {.name = "AFaultThatWasOnlyHiddenEndsItsBranch",
       .results = {{"", {"p:a"}}, {"x<2", {"p:b"}}, {"x<2 y<2", {"p:a", "q:c"}}},
       .proposals = {{"a", {"x<2", "z<2"}}, {"b", {"y<2", "w<2"}}},
       .tried = {"", "x<2", "x<2 y<2", "z<2"},
       .chosen = "z<2"},
      {.name = "SeveralPackagesAreRepairedInTurn",
       .results = {{"", {"p:a", "q:b"}}, {"x<2", {"q:b"}}},
       .proposals = {{"a", {"x<2"}}, {"b", {"y<2"}}},
       .tried = {"", "x<2", "x<2 y<2"},
       .chosen = "x<2 y<2"},
      {.name = "AProgramsFaultsAreRepairedTogether",
       .results = {{"", {"p:use a", "q:use b", "?r:use c"}}},
       .proposals = {{"use a", {"x<2"}}, {"use b", {"y<2"}}, {"use c", {"z<2"}}},
       .tried = {"", "y<2 x<2"},
       .chosen = "y<2 x<2"},
      {.name = "ThenEachAlone",
       .results = {{"", {"p:use a", "q:use b"}},
                   {"y<2 x<2", {"conflict"}},
                   {"x<2", {"q:use b"}},
                   {"x<2 y<2", {"conflict"}}},
       .proposals = {{"use a", {"x<2"}}, {"use b", {"y<2", "y<3"}}},
       .tried = {"", "y<2 x<2", "x<2", "x<2 y<2", "x<2 y<3"},
       .chosen = "x<2 y<3"},
      {.name = "DeadCodeDoesNotUndoAnotherRepairOfItsPackage",
       .results = {{"", {"?p:use a", "?p:use b"}}, {"x<2", {"?p:use b"}}},
       .proposals = {{"use a", {"x<2"}}},
       .tried = {"", "x<2"},
       .chosen = "x<2"},
      {.name = "ALaterRangeReplacesAnEarlier",
       .results = {{"", {"p:a", "q:b"}}, {"x<3", {"q:b"}}},
       .proposals = {{"a", {"x<3"}}, {"b", {"x<2"}}},
       .tried = {"", "x<3", "x<2"},
       .chosen = "x<2"},
      {.name = "NothingIsInstalledOnceARefusalIsCertain",
       .results = {{"", {"p:a", "q:b"}}},
       .proposals = {{"b", {"y<2"}}},
       .tried = {""}},
      {.name = "WithAllowBrokenTheRestIsRepaired",
       .results = {{"", {"p:a", "q:b"}}, {"y<2", {"p:a"}}},
       .proposals = {{"b", {"y<2"}}},
       .tried = {"", "y<2"},
       .chosen = "y<2",
       .rules = {.allow_broken = true}},
      {.name = "AMinorFaultComesLastAndGetsTwoInstalls",
       .results =
           {{"", {"?q:b", "p:a"}}, {"x<2", {"?q:b"}}, {"x<2 y<4", {"?q:b"}}, {"x<2 y<3", {"?q:b"}}},
       .proposals = {{"a", {"x<2"}}, {"b", {"y<4", "y<3", "y<2"}}},
       .tried = {"", "x<2", "x<2 y<4", "x<2 y<3"},
       .chosen = "x<2"},
      {.name = "AMinorFaultOfTorchGetsOneInstall",
       .results = {{"", {"?torch:use"}}, {"torch<4", {"?torch:use"}}},
       .proposals = {{"use", {"torch<4", "torch<3"}}},
       .tried = {"", "torch<4"}},
      {.name = "AConflictCostsNoneOfTheBudget",
       .results = {{"", {"p:a"}}, {"x<4", {"conflict"}}, {"x<3", {"p:a"}}},
       .proposals = {{"a", {"x<4", "x<3", "x<2"}}},
       .tried = {"", "x<4", "x<3"},
       .rules = {.budget = 1}},
      {.name = "ALockedJobHasOneAttempt",
       .results = {{"", {"p:a"}}},
       .proposals = {{"a", {"x<2"}}},
       .tried = {""},
       .rules = {.locked = true}},
      {.name = "AFailedBuildIsRepairedAndThenItsImport",
       .results = {{"", {"build:p"}}, {"python<3.12", {"p:a"}}},
       .proposals = {{"build", {"python<3.12"}}, {"a", {"x<2"}}},
       .tried = {"", "python<3.12", "python<3.12 x<2"},
       .chosen = "python<3.12 x<2"},
      {.name = "ARepairWhoseFileIsMissingIsNone",
       .results = {{"", {"p:a"}}, {"x<3", {"missing"}}},
       .proposals = {{"a", {"x<3", "x<2"}}},
       .tried = {"", "x<3", "x<2"},
       .chosen = "x<2"},
      {.name = "WhatTheSiteLacksHoldsForLaterAttempts",
       .results = {{"", {"p:a"}}, {"six", {"lacks:six"}}, {"six -six", {"p:a"}}},
       .proposals = {{"a", {"six", "x<2"}}},
       .tried = {"", "six", "six -six", "x<2 -six"},
       .chosen = "x<2 -six"},
      {.name = "AnOldRepairGivesWayToANewRequest",
       .results = {{"x<2", {"conflict"}}},
       .tried = {"x<2", ""},
       .old_repairs = {"x<2"}},
      {.name = "OnlyTheOldRepairThatTheConflictNamesGivesWay",
       .results = {{"x<2 y<2", {"conflict:x"}}},
       .tried = {"x<2 y<2", "y<2"},
       .chosen = "y<2",
       .old_repairs = {"x<2", "y<2"}},
      {.name = "AnOptionalPackageThatConflictsIsLeftOut",
       .results = {{"+p +q", {"conflict:p"}}},
       .tried = {"+p +q", "+q"},
       .chosen = "+q",
       .optional = {"p", "q"}},
      {.name = "AnOptionalPackageIsRepairedBeforeItIsLeftOut",
       .results = {{"+p +q", {"p:a"}}, {"x<2 +p +q", {"p:a"}}},
       .proposals = {{"a", {"x<2"}}},
       .tried = {"+p +q", "x<2 +p +q", "+q"},
       .chosen = "+q",
       .optional = {"p", "q"}},
      {.name = "AnInnocentOptionalPackageStays",
       .results = {{"+q", {"conflict:p"}}},
       .tried = {"+q"},
       .chosen = "+q",
       .optional = {"q"}},
  };
  return table;
}

std::string name_of(const Attempt& attempt) {
  Strings words;
  for (const Repair& each : attempt.repairs) words.push_back(each.requirement.str());
  for (const Additions::Item& each : attempt.additions.items)
    words.push_back("+" + each.requirement.name);
  for (const std::string& each : attempt.shortage.names) words.push_back("-" + each);
  return fmt::to_string(fmt::join(words, " "));
}

Repair repair_of(const std::string& spec) {
  return {.requirement = Requirement::parse(spec)};
}

class FakeInstaller : public Installer {
 public:
  explicit FakeInstaller(Case table) : table_(std::move(table)) {}

  Answer<Plan> plan(const Attempt& attempt) override {
    tried.push_back(name_of(attempt));
    for (const std::string& result : table_.results[tried.back()]) {
      if (result.starts_with("conflict"))
        return Conflict{Error("{}", replace_all(result, ":", " ")),
                        {std::string(split_once(result, ":").second)}};
    }
    return Plan{.lock = {.repairs = attempt.repairs}, .is_solved = true};
  }

  Verdict install(const Plan& /*plan*/) override {
    Verdict verdict;
    for (const std::string& result : table_.results[tried.back()]) {
      const bool is_minor = result.starts_with('?');
      const auto [head, tail] = split_once(std::string_view(result).substr(is_minor ? 1 : 0), ":");
      const std::string rest(tail);
      if (head == "outage") throw Error("503").with_kind(Error::Kind::outage);
      if (head == "missing") return {.failure = Error("no file")};
      if (head == "lacks") return {.failure = Error("no file"), .shortage = {{rest}}};
      if (head == "build") return {.faults = {{rest, "build"}}, .failure = Error("no wheel")};
      verdict.faults.push_back({.package = std::string(head),
                                .text = rest,
                                .is_minor = is_minor,
                                .is_use = rest.starts_with("use"),
                                .is_costly = head == "torch"});
    }
    return verdict;
  }

  std::vector<Repairs> propose(const resolve::Fault& fault, const Plan& /*plan*/,
                               size_t /*wanted*/) override {
    std::vector<Repairs> proposals;
    for (const std::string& spec : table_.proposals[fault.text])
      proposals.push_back({repair_of(spec)});
    return proposals;
  }

  std::optional<Repair> advance(const Repair& /*repair*/, const Plan& /*plan*/,
                                const Version& /*fails*/) override {
    return std::nullopt;
  }

  History run() {
    Attempt first;
    std::ranges::transform(table_.old_repairs, std::back_inserter(first.repairs), repair_of);
    for (const std::string& name : table_.optional)
      first.additions.items.push_back({{.name = name}, {.is_optional = true}});
    return drive(first, *this, table_.rules);
  }

  Strings tried;

 private:
  Case table_;
};

class Driver : public ::testing::TestWithParam<Case> {};

TEST_P(Driver, TriesAndChooses) {
  FakeInstaller installer(GetParam());
  const History history = installer.run();
  EXPECT_EQ(installer.tried, GetParam().tried);
  EXPECT_EQ(name_of(history[best_round(history)].attempt), GetParam().chosen);
}

TEST_P(Driver, StopsAtAnOutageInAnyRound) {
  for (const std::string& attempt : GetParam().tried) {
    Case table = GetParam();
    table.results[attempt] = {"outage"};
    FakeInstaller installer(table);
    EXPECT_THROW(installer.run(), Error);
    EXPECT_EQ(installer.tried.back(), attempt);
  }
}

INSTANTIATE_TEST_SUITE_P(Table, Driver, ::testing::ValuesIn(cases()),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace envctl::sync
