// The first byte chooses the format and how the rest arrives. An archive may be refused; one that
// is taken must stay inside its folder, and its index must read back.
#include <array>
#include <cstdlib>

#include "base/files.hpp"
#include "store/index.hpp"
#include "store/unpack.hpp"
#include "store/zip.hpp"

namespace {

using namespace envctl;

// Each piece is a new allocation, so that a view kept for too long is caught.
class Pieces final : public fetch::Stream {
 public:
  Pieces(std::string_view bytes, size_t most) : bytes_(bytes), most_(most) {}

  std::string_view next() override {
    const std::string_view front = bytes_.substr(0, most_);
    bytes_.remove_prefix(front.size());
    piece_ = std::vector(front.begin(), front.end());
    return {piece_.data(), piece_.size()};
  }
  uint64_t size() const override { return 1; }

 private:
  std::string_view bytes_;
  size_t most_;
  std::vector<char> piece_;
};

void read_through_directory(const Path& file, std::string_view bytes, store::EntryWriter& writer) {
  write_file(file, bytes);
  const auto visit = [&](const store::ZipMember& member, fetch::Stream& content) {
    writer.add_file(member.name, member.executable, content);
  };
  store::read_zip(file, 1, visit, [] {});
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr std::array kNames{"", "a.whl", "a.conda", "a.tar", "a.tar.gz", "a.tar.bz2"};
  if (size == 0) return 0;
  const std::string name = kNames[data[0] % 8 % kNames.size()];
  const std::string_view bytes(reinterpret_cast<const char*>(data) + 1, size - 1);
  const TempFolder folder;
  make_folders(folder.path() / "tree");
  std::vector<store::Member> members;
  try {
    store::EntryWriter writer(folder.path() / "tree");
    Pieces pieces(bytes, data[0] < 8 ? size : data[0] / 8);
    if (name.empty()) {
      read_through_directory(folder.path() / "zip", bytes, writer);
    } else {
      store::unpack({name, pieces}, writer);
    }
    members = writer.finish();
  } catch (const Error&) {
    return 0;
  }
  for (const store::Member& member : members) {
    if (!is_contained(member.path)) std::abort();
    if (member.type != store::Member::Type::file) continue;
    if (store::hash_file_content(folder.path() / "tree" / member.path) != member.hash) std::abort();
  }
  if (store::parse_index(store::format_index(members))->size() != members.size()) std::abort();
  return 0;
}
