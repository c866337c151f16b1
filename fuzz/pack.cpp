// The input is an index, a line break, and its one frame; or, with no sound index, a whole file.
// Checksums are put right, or they would hide all that lies behind them. A pack may be refused; one
// that is taken must give exactly the files that it lists.
#include <cstdlib>

#include "base/files.hpp"
#include "cluster/reader.hpp"
#include "store/entry.hpp"

namespace {

using namespace envctl;
using namespace envctl::cluster;

void write_as_pack(std::string_view bytes, const Path& file) {
  const auto [text, frame] = split_once(bytes, "\n");
  if (frame.empty() || text.starts_with("P*M")) return write_file(file, bytes);
  Index index = parse_index(text);
  if (parse_index(format_index(index)) != index) std::abort();
  index.frames = {{frame.size(), store::hash_content(frame)}};
  const Fd out = open_file(file, O_WRONLY | O_CREAT);
  write_at(out, kHeadSize, frame, file);
  finish_pack(out, index, file);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const TempFolder folder;
  const Path tree = folder.path() / "tree";
  make_folders(tree);
  std::vector<Member> members;
  try {
    write_as_pack({reinterpret_cast<const char*>(data), size}, folder.path() / "pack");
    const Pack pack(folder.path() / "pack");
    Reporter quiet;
    pack.extract(tree, quiet);
    members = pack.index().members;
  } catch (const Error&) {
    return 0;
  }
  if (list_folder(folder.path()) != Strings{"pack", "tree"}) std::abort();
  if (std::distance(fs::recursive_directory_iterator(tree), {}) != std::ssize(members))
    std::abort();
  for (const Member& member : members) {
    if (member.has_bytes() && fs::file_size(tree / member.path) != member.size) std::abort();
  }
  return 0;
}
