#include "cluster/pack.hpp"

#include "base/fd.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"

namespace envctl::cli {
namespace {

void refuse_to_overwrite_other_file(const Path& file) {
  if (!is_file(file)) return;
  std::string head(48, '\0');
  head.resize(read_full(open_file(file), head, file));
  if (head.empty() || contains(head, "envctl pack")) return;
  throw Error("`{}` exists and is not a pack", file).hint("remove it, or choose another name");
}

int run_pack(const Arguments& arguments, Console& console) {
  const Path root = locate_generation(arguments);
  const Path file = arguments.operands[0];
  refuse_to_overwrite_other_file(file);
  const cluster::Packed packed = cluster::pack({root.filename().native(), root}, file, console);
  console.note(fmt::format("Packed {} ({}) into {} ({})", counted(packed.files, "file"),
                           human_bytes(packed.bytes), file, human_bytes(packed.size)));
  return kDone;
}

}  // namespace

CommandSpec pack_command() {
  return {.name = "pack",
          .group = Group::cluster,
          .summary = "Write the environment as one compressed file",
          .operands = {.name = "FILE", .help = "The pack to write", .least = 1, .most = 1},
          .options = {prefix_option(),
                      {"--generation", "NAME", "Pack this generation rather than the live one"}},
          .examples = {"envctl pack env.tar.zst"},
          .action = run_pack};
}

}  // namespace envctl::cli
