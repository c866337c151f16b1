#include "store/zip.hpp"

#include <sys/stat.h>

#include <unordered_map>

#include "base/parallel.hpp"
#include "store/codecs.hpp"
#include "store/entry_writer.hpp"
#include "store/zip_directory.hpp"

namespace envctl::store {
namespace {

enum ZipMethod : uint16_t { kStored = 0, kDeflated = 8, kBzipped = 12, kZstd = 93 };

// Neighbours are unpacked together, so that small members share their reads.
constexpr uint64_t kRunBytes = 4 << 20;
constexpr uint64_t kBytesWorthAFile = 8 << 10;

void require_agreement(const ZipMember& found, const ZipMember& listed) {
  const auto facts = [](const ZipMember& member) {
    return std::tie(member.name, member.offset, member.packed_size, member.size, member.crc,
                    member.method);
  };
  if (facts(found) != facts(listed)) {
    throw malformed(fmt::format("`{}` does not match its headers", found.name));
  }
}

// The content of the member at which a reader stands. Afterwards the reader is past it.
class ZipContent final : public Stream {
 public:
  ZipContent(Reader& reader, Inflater& inflater)
      : reader_(reader),
        inflater_(inflater),
        header_(read_local_header(reader)),
        start_(reader.position()) {
    const uint16_t method = member().method;
    if (method == kDeflated) {
      inflater_.reset();
    } else if (method != kStored && (header_.deferred || (method != kBzipped && method != kZstd))) {
      throw malformed(
          fmt::format("`{}` uses the unknown compression method {}", member().name, method));
    } else if (!header_.deferred) {
      packed_.emplace(reader, member().packed_size);
      if (method != kStored)
        decoder_ = decompress(method == kZstd ? Codec::zstd : Codec::bzip2, *packed_);
    }
  }

  /// Its sizes and CRC are known for sure only after the end.
  const ZipMember& member() const { return header_.member; }
  uint64_t size() const override { return member().size; }

  std::string_view next() override {
    if (ended_) return {};
    const std::string_view bytes = unpack();
    size_ += bytes.size();
    crc_ = update_crc(crc_, bytes);
    if (bytes.empty() || (!header_.deferred && size_ > member().size)) finish();
    return bytes;
  }

 private:
  std::string_view unpack() {
    if (decoder_) return decoder_->next();
    if (packed_) return packed_->next();
    return member().method == kDeflated ? inflater_.next(reader_) : next_before_descriptor();
  }

  // Stored data of unstated length, as some `.conda` files have, ends at the first descriptor that
  // gives its CRC and length.
  std::string_view next_before_descriptor() {
    constexpr size_t kNeeded = 12;
    const std::string_view ahead = reader_.peek(kNeeded);
    Fields fields(ahead);
    if (fields.text(4) == kZipDescriptorMark && fields.number(4) == crc_ &&
        fields.number(4) == static_cast<uint32_t>(size_)) {
      return {};
    }
    return reader_.take(std::min(ahead.find(kZipDescriptorMark, 1), ahead.size() - 3));
  }

  void finish() {
    ended_ = true;
    ZipMember found = member();
    found.packed_size = reader_.position() - start_;
    found.size = size_;
    found.crc = crc_;
    if (header_.deferred) {
      if (reader_.is_at(kZipDescriptorMark)) reader_.consume(4);
      const bool wide = header_.zip64 || std::max(found.size, found.packed_size) >= UINT32_MAX;
      const size_t width = wide ? 8 : 4;
      Fields fields(reader_.take(4 + 2 * width));
      header_.member.crc = fields.number(4);
      header_.member.packed_size = fields.number(width);
      header_.member.size = fields.number(width);
    }
    require_agreement(found, member());
  }

  Reader& reader_;
  Inflater& inflater_;
  LocalHeader header_;
  uint64_t start_;
  std::optional<Slice> packed_;
  std::unique_ptr<Stream> decoder_;
  uint64_t size_ = 0;
  uint32_t crc_ = 0;
  bool ended_ = false;
};

// For each member, whether an earlier one has its path. The two must be identical.
std::vector<bool> find_repeats(const std::vector<ZipMember>& members) {
  std::unordered_map<std::string, const ZipMember*> firsts;
  std::vector<bool> repeats;
  for (const ZipMember& member : members) {
    const auto [first, fresh] = firsts.emplace(member_path(member.name), &member);
    if (first->second->crc != member.crc || first->second->size != member.size) {
      throw malformed(fmt::format("it contains two different files named `{}`", member.name));
    }
    repeats.push_back(!fresh);
  }
  return repeats;
}

struct ZipRun {
  std::span<const ZipMember> members;
  uint64_t end = 0;
  uint64_t weight = 0;
};

// Heaviest first, without the repeats.
std::vector<ZipRun> divide_into_runs(const std::vector<ZipMember>& members, uint64_t directory) {
  const std::vector<bool> repeats = find_repeats(members);
  std::vector<ZipRun> runs;
  for (size_t index = 0; index < members.size(); ++index) {
    if (repeats[index]) continue;
    const uint64_t weight = members[index].size + kBytesWorthAFile;
    if (runs.empty() || repeats[index - 1] || runs.back().weight + weight > kRunBytes) {
      runs.push_back({.members = {&members[index], 0}});
    }
    ZipRun& run = runs.back();
    run.members = {run.members.data(), run.members.size() + 1};
    run.end = index + 1 < members.size() ? members[index + 1].offset : directory;
    run.weight += weight;
  }
  std::ranges::stable_sort(runs, std::greater(), &ZipRun::weight);
  return runs;
}

void read_run(const Path& file, const ZipRun& run, const ZipVisitor& visit) {
  fetch::FileStream bytes(file);
  bytes.select(run.members[0].offset, run.end);
  Reader reader(bytes, run.members[0].offset);
  Inflater inflater;
  for (const ZipMember& member : run.members) {
    ZipContent content(reader, inflater);
    visit(member, content);
    require_agreement(content.member(), member);
  }
  if (!reader.peek().empty()) throw malformed("it contains data that its directory does not list");
}

// A file that is read twice must not change between the two.
auto identity_of(const Path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0) throw os_error("examine", file);
  return std::tuple(status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

}  // namespace

std::vector<ZipMember> read_zip(Stream& bytes, const ZipVisitor& visit) {
  Reader reader(bytes);
  Inflater inflater;
  std::vector<ZipMember> found;
  while (reader.is_at(kZipLocalMark)) {
    if (found.size() == kMaxMembers) throw malformed("it exceeds the limit on the number of files");
    ZipContent content(reader, inflater);
    member_path(content.member().name);
    visit(content.member(), content);
    found.push_back(content.member());
  }
  std::vector<ZipMember> listed = read_zip_directory(reader);
  if (listed.size() != found.size()) throw malformed("its directory does not match its contents");
  for (size_t index = 0; index < found.size(); ++index)
    require_agreement(found[index], listed[index]);
  find_repeats(listed);
  return listed;
}

void read_zip(const Path& file, unsigned threads, const ZipVisitor& visit,
              const std::function<void()>& beside) {
  const auto identity = identity_of(file);
  fetch::FileStream bytes(file);
  const uint64_t directory = find_zip_directory(bytes);
  bytes.select(directory, bytes.size());
  Reader reader(bytes, directory);
  const std::vector<ZipMember> members = read_zip_directory(reader);
  if ((members.empty() ? directory : members[0].offset) != 0) {
    throw malformed("it contains data that its directory does not list");
  }
  const std::vector<ZipRun> runs = divide_into_runs(members, directory);
  const auto work = [&](size_t job) { job == 0 ? beside() : read_run(file, runs[job - 1], visit); };
  parallel_for(runs.size() + 1, work, threads);
  if (identity_of(file) != identity) {
    throw Error("`{}` changed while it was read", file).hint("try again");
  }
}

}  // namespace envctl::store
