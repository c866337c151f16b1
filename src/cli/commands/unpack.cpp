#include "cluster/unpack.hpp"

#include "base/files.hpp"
#include "cli/command.hpp"

namespace envctl::cli {
namespace {

int run_unpack(const Arguments& arguments, Console& console) {
  const cluster::Pack pack(arguments.operands[0]);
  const Path folder = absolute_path(arguments.operands[1]);
  cluster::unpack(pack, folder, console);
  console.note(fmt::format("Unpacked into {}", folder));
  return kDone;
}

}  // namespace

CommandSpec unpack_command() {
  return {.name = "unpack",
          .group = Group::cluster,
          .summary = "Restore a pack as an environment",
          .operands = {path_value("FILE DIR"), "The pack, and a new or empty directory", 2, 2},
          .examples = {"envctl unpack env.tar.zst /tmp/env && /tmp/env/bin/python train.py"},
          .action = run_unpack};
}

}  // namespace envctl::cli
