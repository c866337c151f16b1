#include "store/unpack.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "store/codecs.hpp"
#include "store/placeholder.hpp"
#include "store/tar.hpp"
#include "store/zip.hpp"

namespace envctl::store {
namespace {

// Below this, starting threads and reading the file twice cost more than they save.
constexpr uint64_t kWorthThreads = 4 << 20;

// As pip does, this makes a regular file of a zip's symlink.
void unpack_zip(const Archive& archive, EntryWriter& writer) {
  const auto visit = [&](const ZipMember& member, Stream& content) {
    if (member.name.ends_with('/')) {
      writer.add_folder(member.name);
      writer.discard(content);
    } else {
      writer.add_file(member.name, member.executable, content);
    }
  };
  if (archive.threads > 1 && !archive.file.empty() && archive.bytes.size() >= kWorthThreads) {
    return read_zip(archive.file, archive.threads, visit, [&] { archive.bytes.drain(); });
  }
  for (const ZipMember& member : read_zip(archive.bytes, visit)) {
    if (member.executable) writer.make_executable(member.name);
  }
}

// A zip around two zstd tars: `info-NAME.tar.zst` and `pkg-NAME.tar.zst`.
void unpack_conda(Stream& bytes, EntryWriter& writer) {
  int tars = 0;
  read_zip(bytes, [&](const ZipMember& member, Stream& content) {
    if (member.name.ends_with(".tar.zst")) {
      unpack_tar(*decompress(Codec::zstd, content), writer);
      ++tars;
    }
    writer.discard(content);
  });
  if (tars != 2) throw malformed("a `.conda` file must contain an info and a pkg archive");
}

void adopt_unpacked(const Archive& archive, EntryWriter& writer) {
  archive.bytes.drain();
  // The client's own note, with the address that it fetched from.
  remove_tree(archive.unpacked / "info/repodata_record.json");
  rename_path(archive.unpacked, writer.root());
  writer.adopt();
}

}  // namespace

void unpack(const Archive& archive, EntryWriter& writer) {
  const std::string name = lower(archive.name);
  writer.limit_expansion(archive.bytes.size());
  if (!archive.unpacked.empty()) {
    adopt_unpacked(archive, writer);
  } else if (name.ends_with(".whl") || name.ends_with(".zip")) {
    unpack_zip(archive, writer);
  } else if (name.ends_with(".conda")) {
    unpack_conda(archive.bytes, writer);
  } else if (name.ends_with(".tar.bz2")) {
    unpack_tar(*decompress(Codec::bzip2, archive.bytes), writer);
  } else if (name.ends_with(".tar.gz") || name.ends_with(".tgz")) {
    unpack_tar(*decompress(Codec::gzip, archive.bytes), writer);
  } else if (name.ends_with(".tar.zst")) {
    unpack_tar(*decompress(Codec::zstd, archive.bytes), writer);
  } else if (name.ends_with(".tar")) {
    unpack_tar(archive.bytes, writer);
  } else {
    throw Error("this archive format is not supported")
        .hint("use a wheel, a conda package, a zip, or a tar that is plain, gz, bz2 or zst");
  }
  archive.bytes.drain();
  if (name.ends_with(".conda") || name.ends_with(".tar.bz2")) replace_placeholders(writer);
}

}  // namespace envctl::store
