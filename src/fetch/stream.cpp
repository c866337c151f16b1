#include "fetch/stream.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"

namespace envctl::fetch {

// O_NONBLOCK, because opening a FIFO would otherwise wait for a writer.
FileStream::FileStream(Path path)
    : path_(std::move(path)), fd_(open_file(path_, O_RDONLY | O_NONBLOCK)) {
  struct stat status{};
  if (::fstat(fd_.get(), &status) != 0) throw os_error("examine", path_);
  if (!S_ISREG(status.st_mode)) throw Error("`{}` is not a file", path_).hint("check the path");
  size_ = status.st_size;
}

void FileStream::select(uint64_t begin, uint64_t end) {
  position_ = std::min(begin, size_);
  end_ = std::max(position_, end);
}

std::string_view FileStream::next() {
  const size_t wanted = std::min<uint64_t>(kChunkBytes, end_ - position_);
  while (wanted > 0) {
    const ssize_t count = ::pread(fd_.get(), buffer_.get(), wanted, static_cast<off_t>(position_));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw os_error("read", path_);
    position_ += count;
    return {buffer_.get(), static_cast<size_t>(count)};
  }
  return {};
}

void save(Stream& bytes, const Path& destination) {
  const TempFolder folder(absolute_path(destination).parent_path());
  const Path draft = folder.path() / "draft";
  Fd fd = open_file(draft, O_WRONLY | O_CREAT | O_EXCL);
  for (auto chunk = bytes.next(); !chunk.empty(); chunk = bytes.next()) {
    write_all(fd, chunk, destination);
  }
  fd.close(destination);
  rename_path(draft, destination);
}

}  // namespace envctl::fetch
