#include "cluster/pack.hpp"

#include "base/fd.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"

namespace envctl::cli {
namespace {

void refuse_to_overwrite_other_file(const Path& file) {
  if (!fs::exists(file) || is_folder(file)) return;
  if (!is_file(file))
    throw Error("`{}` is not a regular file", file).hint("name one, such as `env.tar.zst`");
  std::string head(48, '\0');
  head.resize(read_full(open_file(file), head, file));
  if (head.empty() || contains(head, "envctl pack")) return;
  throw Error("`{}` exists and is not a pack", file).hint("remove it, or choose another name");
}

int run_pack(const Arguments& arguments, Console& console) {
  const env::Generation generation = locate_generation(arguments);
  Path file = arguments.operands[0];
  // A link stays one, also if it leads to no file yet.
  for (int links = 0; fs::is_symlink(file) && links < 40; ++links) {
    file = fs::absolute(fs::read_symlink(file), fs::absolute(file).parent_path());
  }
  refuse_to_overwrite_other_file(file);
  const cluster::Packed packed = cluster::pack(generation, file, console);
  console.note(fmt::format("Packed {} ({}) into {} ({})", counted(packed.files, "file"),
                           human_bytes(packed.bytes), file, human_bytes(packed.size)));
  return kDone;
}

}  // namespace

CommandSpec pack_command() {
  return {.name = "pack",
          .group = Group::cluster,
          .summary = "Write the environment as one compressed file",
          .operands = {path_value("FILE"), "The pack to write", 1, 1},
          .options = {env_option(),
                      prefix_option(),
                      {"--generation", "NAME", "Pack this generation rather than the live one"}},
          .examples = {"envctl pack env.tar.zst"},
          .action = run_pack};
}

}  // namespace envctl::cli
