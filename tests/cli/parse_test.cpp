#include "cli/command.hpp"
#include "support/testing.hpp"

namespace envctl::cli {
namespace {

using namespace envctl::testing;

class Parser : public ::testing::Test {
 protected:
  CommandSpec command(const char* name, Operands operands) {
    return {.name = name,
            .summary = fmt::format("About {}", name),
            .operands = std::move(operands),
            .options = {{"--prefix", path_value("DIR"), ""},
                        {"--label", "FILE", ""},
                        {"-r,--read", path_value("PATH"), "", true},
                        {"--offline", "", ""}},
            .action = [this, name](const Arguments& arguments, Console&) {
              ran_ = name;
              arguments_ = arguments;
              return kDone;
            }};
  }

  int status_of(const Strings& words) {
    Console console;
    return dispatch({command("add", {"SPEC", "", 0, Operands::kAny}),
                     command("gc", {}),
                     command("pin", {"NAME", "", 0, 1}),
                     command("run", {"CMD", "", 1, Operands::kAny, true}),
                     command("unpack", {path_value("FILE DIR"), "", 2, 2}),
                     {.name = "export", .subcommands = {command("lmod", {})}}},
                    words, console);
  }

  Arguments parse(const Strings& words) {
    EXPECT_EQ(status_of(words), kDone);
    return arguments_;
  }

  std::string refusal(const Strings& words) {
    return error_of([&] { status_of(words); });
  }

  std::string output_of(const Strings& words) {
    ::testing::internal::CaptureStdout();
    EXPECT_EQ(status_of(words), kDone);
    return ::testing::internal::GetCapturedStdout();
  }

  std::string ran_;
  Arguments arguments_;
};

TEST_F(Parser, MixesOptionsAndOperands) {
  const Arguments given = parse({"add", "a[x]", "-r", "1", "b", "--read=2", "--offline", "c"});
  EXPECT_THAT(given.operands, ElementsAre("a[x]", "b", "c"));
  EXPECT_THAT(given.values("--read"), ElementsAre("1", "2"));
  EXPECT_TRUE(given.has("--offline"));
  EXPECT_FALSE(given.value("--prefix"));
}

TEST_F(Parser, AnOperandMayHaveTheNameOfACommand) {
  EXPECT_THAT(parse({"add", "gc", "add", "help"}).operands, ElementsAre("gc", "add", "help"));
  EXPECT_EQ(ran_, "add");
}

TEST_F(Parser, TwoDashesEndTheOptions) {
  EXPECT_THAT(parse({"add", "a", "--", "--version"}).operands, ElementsAre("a", "--version"));
  EXPECT_THAT(parse({"pin", "--", "-x"}).operands, ElementsAre("-x"));
  EXPECT_THAT(refusal({"gc", "--", "--help"}), HasSubstr("unexpected argument `--help`"));
}

TEST_F(Parser, PassesAnotherProgramsArgumentsAsTyped) {
  const Strings program{"python", "-c", "[a, b]", "--help", "--", "--prefix=", "", "++", "gc"};
  for (Strings words : {Strings{"run", "--prefix", "p"}, Strings{"run", "--prefix", "p", "--"}}) {
    words.insert(words.end(), program.begin(), program.end());
    EXPECT_EQ(parse(words).operands, program);
    EXPECT_EQ(arguments_.value("--prefix"), "p");
  }
}

TEST_F(Parser, TheTypeOfAValueDecidesWhetherItIsAPath) {
  const ScopedVariable home("HOME", "/home/me");
  const Arguments given = parse({"unpack", "~/a", "b", "--prefix=~/p", "--label=~/l"});
  EXPECT_THAT(given.operands, ElementsAre("/home/me/a", "b"));
  EXPECT_EQ(given.value("--prefix"), "/home/me/p");
  EXPECT_EQ(given.value("--label"), "~/l");
  EXPECT_THAT(refusal({"gc", "--prefix", ""}), HasSubstr("`--prefix` is given an empty path"));
  EXPECT_THAT(refusal({"unpack", "a", ""}), HasSubstr("`envctl unpack` is given an empty path"));
}

TEST_F(Parser, ExplainsWrongUsage) {
  const std::vector<std::pair<Strings, std::string>> cases{
      {{"unpak", "gc"}, "did you mean `unpack`"},
      {{"unpak", "--help"}, "unknown command `unpak`"},
      {{"install", "x"}, "did you mean `add`"},
      {{"export", "lmud"}, "did you mean `lmod`"},
      {{"export", "lmod", "gc"}, "see `envctl export lmod --help`"},
      {{"gc", "--prefx", "p"}, "did you mean `--prefix`"},
      {{"run", "--ofline"}, "did you mean `--offline`"},
      {{"gc", "--prefix=", "p"}, "`--prefix=` has no value"},
      {{"gc", "--prefix"}, "--prefix"},
      {{"gc", "--offline=no"}, "offline"},
      {{"gc", "--prefix", "a", "--prefix", "b"}, "`--prefix` is given twice"},
      {{"pin", "a", "b", "c"}, "unexpected argument `b`"},
      {{"run"}, "`envctl run` needs CMD"},
      {{"unpack", "a"}, "`envctl unpack` needs FILE DIR"}};
  for (const auto& [words, message] : cases) EXPECT_THAT(refusal(words), HasSubstr(message));
  EXPECT_THAT(ran_, IsEmpty());
}

TEST_F(Parser, PrintsHelpAndTheVersion) {
  EXPECT_THAT(output_of({"help"}), HasSubstr("envctl [OPTIONS] [COMMAND]"));
  EXPECT_THAT(output_of({"export", "-h"}), HasSubstr("envctl export [OPTIONS] [COMMAND]"));
  EXPECT_THAT(output_of({"unpack", "--help"}), HasSubstr("About unpack"));
  EXPECT_THAT(output_of({"help", "export", "lmod"}), HasSubstr("About lmod"));
  EXPECT_THAT(output_of({"export", "help", "lmod"}), HasSubstr("About lmod"));
  EXPECT_THAT(output_of({"-V"}), ::testing::StartsWith("envctl "));
  EXPECT_EQ(status_of({"export"}), kUsage);
  EXPECT_THAT(ran_, IsEmpty());
}

TEST(Commands, AllCanBeDeclared) {
  Console console;
  EXPECT_EQ(dispatch(all_commands(), {"--version"}, console), kDone);
}

}  // namespace
}  // namespace envctl::cli
