#include "solve/solve.hpp"

#include <random>

#include "support/testing.hpp"

namespace envctl::testing {
namespace {

// Records with no file, so that each takes one line.
class Catalogue {
 public:
  Catalogue() {
    manifest_.names.stack = {"python", "torch", "cuda", "nccl-api"};
    add("python 3.11");
    add("python 3.12");
  }

  Catalogue& add(std::string_view label, std::string_view facts = "") {
    const auto [name, version] = split_once(label, " ");
    return add_toml(fmt::format("[[package]]\nname='{}'\nversion='{}'\nsource='group'\n{}", name,
                                version, replace_all(facts, " | ", "\n")));
  }

  Catalogue& add_toml(std::string_view text) {
    manifest_.add(Toml::parse(text, "test"));
    return *this;
  }

  solve::Solution solve(const Strings& specs, std::string_view target = "",
                        std::string_view profile = "") {
    request.packages.clear();
    for (const std::string& spec : specs) request.packages.push_back(Requirement::parse(spec));
    request.target = read_target(Toml::parse(replace_all(target, " | ", "\n"), "target"));
    request.profile = profile.empty() ? nullptr : &manifest_.profile(profile);
    return solve::solve(manifest_, request);
  }

  Strings choose(const Strings& specs, std::string_view target = "") {
    Strings labels;
    for (const Record& record : solve(specs, target).lock.packages)
      labels.push_back(record.label());
    return labels;
  }

  std::string refusal(const Strings& specs, std::string_view target = "") {
    return error_of([&] { solve(specs, target); });
  }

  solve::Goal request{.portable = false};

 private:
  Manifest manifest_;
};

Catalogue torches() {
  Catalogue catalogue;
  catalogue.add("nccl 2.18", "provides=['nccl-api 2.18']")
      .add("nccl 2.19", "provides=['nccl-api 2.19']")
      .add("msccl 2.17", "provides=['nccl-api 2.17'] | replaces=['nccl']")
      .add("torch 2.1",
           "depends=['cuda==12.1.*', 'nccl==2.18', 'python<3.12'] | gpu-code=['sm_86']")
      .add("torch 2.2",
           "depends=['cuda==12.1.*', 'nccl==2.19', {spec='nccl-api>=2.19', reason='it calls "
           "ncclCommRegister'}] | gpu-code=['sm_70', 'sm_86']")
      .add("torch 2.11", "depends=['cuda==13.0.*'] | glibc='2.28'");
  return catalogue;
}

TEST(Solve, TheDriverDecides) {
  EXPECT_THAT(torches().choose({"torch"}, "gpus='89' | driver='580.95'"), Contains("torch 2.11"));
  EXPECT_THAT(torches().choose({"torch"}, "gpus='89' | driver='535.104.05'"),
              ElementsAre("cuda 12.1", "nccl 2.19", "python 3.12", "torch 2.2"));
}

TEST(Solve, SoDoTheGpuAndGlibc) {
  EXPECT_THAT(torches().choose({"torch"}, "gpus='V100'"), Contains("torch 2.2"));
  EXPECT_THAT(torches().choose({"torch"}, "gpus='89' | glibc='2.17'"), Contains("torch 2.2"));
}

TEST(Solve, WithNoDriverTheLockRecordsTheLeast) {
  EXPECT_EQ(torches().solve({"torch"}, "gpus='89'").lock.least_driver->str(), "580.65.06");
}

TEST(Solve, WithNoGpuItSaysHowToNameOne) {
  EXPECT_THAT(torches().refusal({"torch"}), AllOf(HasSubstr("--gpu"), HasSubstr("--profile cpu")));
}

TEST(Solve, AReplacementTakesThePlaceOfAPinnedPackage) {
  EXPECT_THAT(torches().choose({"torch", "msccl"}, "gpus='89' | driver=535"),
              ElementsAre("cuda 12.1", "msccl 2.17", "python 3.11", "torch 2.1"));
}

TEST(Explain, GivesTheReasonAndWhatWouldWork) {
  EXPECT_EQ(torches().refusal({"torch==2.2.*", "msccl"}, "gpus='89' | driver=535"),
            "no set of packages meets the request:\n"
            "  you ask for torch==2.2.*\n"
            "  you ask for msccl\n"
            "  torch 2.2 needs nccl-api>=2.19: it calls ncclCommRegister\n"
            "  but msccl 2.17 gives nccl-api 2.17\n"
            "hint: it would work with `torch==2.1`, or with leaving out `msccl`");
}

TEST(Explain, NamesTheDriver) {
  EXPECT_THAT(torches().refusal({"torch"}, "gpus='80' | driver='510.47.03'"),
              AllOf(HasSubstr("but the target has driver 510.47.03"),
                    HasSubstr("driver 580.65.06 or newer")));
}

TEST(Explain, RefusesADriverOlderThanTheGpu) {
  EXPECT_THAT(torches().refusal({"cuda"}, "gpus='120' | driver='535.104.05'"),
              HasSubstr("that GPU came with driver 570"));
}

TEST(Explain, ListsTheVersionsThereAre) {
  EXPECT_THAT(torches().refusal({"torch==1.13"}, "gpus='80'"),
              HasSubstr("the manifest has only torch 2.1, 2.2, 2.11"));
}

TEST(Solve, ASonameHasOneProvider) {
  Catalogue catalogue;
  catalogue.add("a 1", "sonames=['libx.so.1']").add("b 1", "sonames=['libx.so.1']");
  EXPECT_THAT(catalogue.refusal({"a", "b"}),
              HasSubstr("only one of a and b may provide libx.so.1"));
}

TEST(Solve, MarkersAndExtrasFollowTheChosenPython) {
  Catalogue catalogue;
  catalogue.add("old 1").add("gg 1").add(
      "a 1", R"(depends=['old; python_version < "3.12"', 'gg; extra == "gg"'])");
  EXPECT_THAT(catalogue.choose({"a[gg]"}), ElementsAre("a 1", "gg 1", "python 3.12"));
  EXPECT_THAT(catalogue.choose({"a", "python<3.12"}), ElementsAre("a 1", "old 1", "python 3.11"));
}

TEST(Solve, UnknownPackagesAreLeftOpen) {
  Catalogue catalogue;
  catalogue.add("a 1", "depends=['six']");
  EXPECT_THAT(to_strings(catalogue.solve({"wandb", "a"}).unresolved), ElementsAre("wandb", "six"));
}

TEST(Solve, KeepsWhatWasLocked) {
  Catalogue catalogue;
  catalogue.add("a 1").add("a 2");
  for (const Record& record : catalogue.solve({"a==1"}).lock.packages) {
    catalogue.request.preferred.insert(solve::identity_of(record));
  }
  EXPECT_THAT(catalogue.choose({"a"}), Contains("a 1"));
}

TEST(Solve, ABasesTorchIsNeverReplaced) {
  Catalogue catalogue = torches();
  catalogue.request.extra = {
      {.name = "torch", .version = Version::parse("2.1.0a0+abc"), .origin = OnHost()}};
  EXPECT_THAT(catalogue.choose({"torch>=2.1"}), Contains("torch 2.1.0a0+abc"));
  EXPECT_THAT(catalogue.refusal({"torch>=2.2"}, "gpus='89'"), HasSubstr("never replaced"));
}

// Four packages of three versions each, against a search of all 256 choices.
TEST(Solve, AgreesWithExhaustiveSearch) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): it must repeat
  for (int round = 0; round < 150; ++round) {
    struct Need {
      unsigned package, version, other, other_version;
    };
    std::vector<Need> needs;
    Catalogue catalogue;
    for (unsigned i = 0; i < 12; ++i) {
      Strings specs;
      for (int n = 0; n < 2; ++n) {
        needs.push_back({i / 3, i % 3 + 1, (i / 3 + 1 + unsigned(random() % 3)) % 4,
                         1 + unsigned(random() % 3)});
        specs.push_back(fmt::format("'p{}!={}'", needs.back().other, needs.back().other_version));
      }
      catalogue.add(fmt::format("p{} {}", i / 3, i % 3 + 1),
                    fmt::format("depends=[{}]", fmt::join(specs, ",")));
    }
    const auto valid = [&](unsigned choice) {
      const auto version = [&](unsigned package) { return choice >> (2 * package) & 3; };
      return version(0) == 3 && std::ranges::all_of(needs, [&](const Need& need) {
               return version(need.package) != need.version ||
                      (version(need.other) != 0 && version(need.other) != need.other_version);
             });
    };
    bool solvable = false;
    for (unsigned choice = 0; choice < 256; ++choice) solvable |= valid(choice);
    if (!solvable) {
      EXPECT_THAT(catalogue.refusal({"p0==3"}), HasSubstr("you ask for p0==3"));
      continue;
    }
    const Lock lock = catalogue.solve({"p0==3"}).lock;
    unsigned choice = 0;
    for (unsigned i = 0; i < 4; ++i) {
      choice |= lock.version_of(fmt::format("p{}", i)).value_or(Version()).part(0) << (2 * i);
    }
    EXPECT_TRUE(valid(choice)) << "round " << round;
  }
}

}  // namespace
}  // namespace envctl::testing
