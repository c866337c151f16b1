#include "build/archive.hpp"

#include <zstd.h>

#include <memory>
#include <numeric>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"

namespace envctl::build {
namespace {

constexpr size_t kTarBlock = 512;
constexpr size_t kTarName = 100;

class TarWriter {
 public:
  explicit TarWriter(Path path)
      : path_(std::move(path)), file_(open_file(path_, O_WRONLY | O_CREAT | O_EXCL)) {
    ZSTD_CCtx_setParameter(zstd_.get(), ZSTD_c_checksumFlag, 1);
  }

  /// Names that do not fit in a header go before it, as GNU tar has them.
  void add(const Tree::Item& item, std::string_view content) {
    if (item.link.size() >= kTarName) member('K', {"././@LongLink"}, item.link + '\0');
    if (item.path.size() >= kTarName) member('L', {"././@LongLink"}, item.path + '\0');
    member(item.link.empty() ? '0' : '2', item, content);
  }

  void finish() {
    compress(std::string(2 * kTarBlock, '\0'), ZSTD_e_end);
    file_.close(path_);
  }

 private:
  void member(char type, const Tree::Item& item, std::string_view content) {
    std::string header(kTarBlock, '\0');
    const auto put = [&](size_t at, std::string_view text) {
      text.copy(&header[at], std::min(text.size(), kTarName));
    };
    put(0, item.path);
    put(100, item.executable ? "0000755" : "0000644");
    put(124, fmt::format("{:011o}", content.size()));
    put(148, "        ");
    header[156] = type;
    put(157, item.link);
    put(257, "ustar  ");
    const auto add_byte = [](unsigned sum, unsigned char byte) { return sum + byte; };
    put(148,
        fmt::format("{:06o}{}", std::accumulate(header.begin(), header.end(), 0U, add_byte), '\0'));
    compress(header);
    compress(content);
    compress(std::string((kTarBlock - content.size() % kTarBlock) % kTarBlock, '\0'));
  }

  void compress(std::string_view bytes, ZSTD_EndDirective directive = ZSTD_e_continue) {
    ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
    for (bool done = false; !done;) {
      ZSTD_outBuffer out{buffer_.data(), buffer_.size(), 0};
      const size_t left = ZSTD_compressStream2(zstd_.get(), &out, &in, directive);
      if (ZSTD_isError(left) != 0) {
        throw Error("cannot compress `{}`: {}", path_, ZSTD_getErrorName(left));
      }
      write_all(file_, {buffer_.data(), out.pos}, path_);
      done = directive == ZSTD_e_end ? left == 0 : in.pos == in.size;
    }
  }

  Path path_;
  Fd file_;
  std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> zstd_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::string buffer_ = std::string(ZSTD_CStreamOutSize(), '\0');
};

}  // namespace

void write_archive(const Tree& tree, const Path& file) {
  make_folders(file.parent_path());
  const TempFolder draft(file.parent_path());
  TarWriter tar(draft.path() / "archive");
  for (const Tree::Item& item : tree.items) {
    if (item.link.empty()) {
      tar.add(item, MappedFile(tree.root / item.path).bytes());
    } else {
      tar.add(item, "");
    }
  }
  tar.finish();
  rename_path(draft.path() / "archive", file);
}

}  // namespace envctl::build
