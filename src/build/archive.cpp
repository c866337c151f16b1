#include "build/archive.hpp"

#include <zstd.h>

#include <memory>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/tar_header.hpp"

namespace envctl::build {
namespace {

class ZstdWriter {
 public:
  explicit ZstdWriter(Path path)
      : path_(std::move(path)), file_(open_file(path_, O_WRONLY | O_CREAT | O_EXCL)) {
    ZSTD_CCtx_setParameter(zstd_.get(), ZSTD_c_checksumFlag, 1);
  }

  void write(std::string_view bytes) { compress(bytes, ZSTD_e_continue); }

  void finish() {
    compress("", ZSTD_e_end);
    file_.close(path_);
  }

 private:
  void compress(std::string_view bytes, ZSTD_EndDirective directive) {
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

void write_archive(const FileTree& tree, const Path& file) {
  make_shared_folders(file.parent_path());
  const TempFolder draft(file.parent_path());
  ZstdWriter out(draft.path() / "archive");
  for (const FileTree::Item& item : tree.items) {
    const uint64_t mode = item.executable ? 0755 : 0644;
    if (!item.link.empty()) {
      out.write(tar::header(tar::Type::symlink, item.path, mode, 0, item.link));
      continue;
    }
    const MappedFile content(tree.root / item.path);
    const uint64_t size = content.bytes().size();
    out.write(tar::header(tar::Type::file, item.path, mode, size, ""));
    out.write(content.bytes());
    out.write(std::string(tar::padded(size) - size, '\0'));
  }
  out.write(std::string(2 * tar::kBlock, '\0'));
  out.finish();
  rename_path(draft.path() / "archive", file);
}

}  // namespace envctl::build
