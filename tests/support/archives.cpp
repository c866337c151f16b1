#include "support/archives.hpp"

#include <bzlib.h>
#include <fmt/format.h>
#include <zlib.h>
#include <zstd.h>

#include <random>

namespace envctl::testing {
namespace {

constexpr uint64_t kZipOverflow = 0xffffffff;

std::string little(uint64_t value, size_t width) {
  return {reinterpret_cast<const char*>(&value), width};
}

std::string deflate_with(std::string_view bytes, int window_bits) {
  z_stream state{};
  deflateInit2(&state, 1, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY);
  std::string out(deflateBound(&state, bytes.size()), '\0');
  state.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  state.avail_in = bytes.size();
  state.next_out = reinterpret_cast<Bytef*>(out.data());
  state.avail_out = out.size();
  deflate(&state, Z_FINISH);
  out.resize(state.total_out);
  deflateEnd(&state);
  return out;
}

std::string pack_member(const std::string& content, ZipStyle::Method method) {
  if (method == ZipStyle::stored) return content;
  return method == ZipStyle::zstd ? zstd(content) : deflate_with(content, -MAX_WBITS);
}

std::string zip_end(size_t count, size_t start, size_t size, bool zip64) {
  std::string end;
  if (zip64) {
    end = "PK\6\6" + little(44, 8) + std::string(12, '\0') + little(count, 8) + little(count, 8) +
          little(size, 8) + little(start, 8);
    end += "PK\6\7" + little(0, 4) + little(start + size, 8) + little(1, 4);
    count = start = size = kZipOverflow;
  }
  return end + "PK\5\6" + little(0, 4) + little(count, 2) + little(count, 2) + little(size, 4) +
         little(start, 4) + little(0, 2);
}

std::string tar_member(const Item& item, char type, std::string_view data) {
  std::string block(512, '\0');
  const auto put = [&](size_t at, std::string_view text) { block.replace(at, text.size(), text); };
  put(0, item.path.substr(0, 100));
  put(100, item.executable ? "0004775" : "0000664");
  put(124, fmt::format("{:011o}", data.size()));
  put(136, "00000000001");
  put(148, std::string(8, ' '));
  block[156] = type;
  if (type == '1' || type == '2') put(157, item.content.substr(0, 100));
  put(257, "ustar  ");
  unsigned sum = 0;
  for (const char byte : block) sum += static_cast<uint8_t>(byte);
  put(148, fmt::format("{:06o}", sum));
  return block.append(data).append(-data.size() % 512, '\0');
}

}  // namespace

std::string make_zip(const Items& items, ZipStyle style) {
  std::string out;
  std::string directory;
  for (const Item& item : items) {
    const std::string name = item.type == Item::Type::folder ? item.path + "/" : item.path;
    const std::string packed = pack_member(item.content, style.method);
    const std::string crc = little(
        crc32_z(0, reinterpret_cast<const Bytef*>(item.content.data()), item.content.size()), 4);
    const auto sizes = [&](size_t width) {
      return little(packed.size(), width) + little(item.content.size(), width);
    };
    const std::string facts = crc + (style.zip64 ? std::string(8, '\xff') : sizes(4));
    const std::string wide = little(item.content.size(), 8) + little(packed.size(), 8);
    const std::string extra = style.zip64 ? little(1, 2) + little(16, 2) + wide : "";
    const std::string start = little(45, 2) + little(style.descriptors ? 8 : 0, 2) +
                              little(style.method, 2) + little(0, 4);
    const std::string lengths = little(name.size(), 2) + little(extra.size(), 2);

    directory += "PK\1\2" + little(0x32d, 2) + start + facts + lengths + std::string(8, '\0') +
                 little(item.executable ? 0104775 : 0100664, 2) + little(out.size(), 4) + name +
                 extra;
    out += "PK\3\4" + start + (style.descriptors ? std::string(12, '\0') : facts) + lengths + name +
           extra + packed;
    if (style.descriptors) out += "PK\7\b" + crc + sizes(style.zip64 ? 8 : 4);
  }
  return out + directory + zip_end(items.size(), out.size(), directory.size(), style.zip64);
}

std::string make_tar(const Items& items) {
  std::string out;
  for (const Item& item : items) {
    const bool link = item.type == Item::Type::symlink || item.type == Item::Type::hard_link;
    if (item.path.size() > 100) out += tar_member({"././@LongLink"}, 'L', item.path);
    if (link && item.content.size() > 100) out += tar_member({"././@LongLink"}, 'K', item.content);
    out += tar_member(item, static_cast<char>(item.type), link ? "" : item.content);
  }
  return out.append(1024, '\0');
}

std::string gzip(std::string_view bytes) {
  return deflate_with(bytes, 16 + MAX_WBITS);
}

std::string bzip2(std::string_view bytes) {
  std::string out(bytes.size() + bytes.size() / 50 + 1000, '\0');
  unsigned size = out.size();
  BZ2_bzBuffToBuffCompress(out.data(), &size, const_cast<char*>(bytes.data()), bytes.size(), 1, 0,
                           0);
  out.resize(size);
  return out;
}

std::string zstd(std::string_view bytes) {
  std::string out(ZSTD_compressBound(bytes.size()), '\0');
  out.resize(ZSTD_compress(out.data(), out.size(), bytes.data(), bytes.size(), 1));
  return out;
}

std::string make_wheel(std::string_view name, std::string_view version, Items items) {
  const std::string info = fmt::format("{}-{}.dist-info/", name, version);
  items.push_back({info + "METADATA",
                   fmt::format("Metadata-Version: 2.1\nName: {}\nVersion: {}\n", name, version)});
  items.push_back(
      {info + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"});
  std::string record = info + "RECORD,,\n";
  for (const Item& item : items) record += fmt::format("{},,{}\n", item.path, item.content.size());
  items.push_back({info + "RECORD", record});
  return make_zip(items);
}

std::string make_conda(const Items& items, ZipStyle style) {
  Items info;
  Items package;
  for (const Item& item : items) (item.path.starts_with("info/") ? info : package).push_back(item);
  return make_zip({{"metadata.json", R"({"conda_pkg_format_version": 2})"},
                   {"pkg-x.tar.zst", zstd(make_tar(package))},
                   {"info-x.tar.zst", zstd(make_tar(info))}},
                  style);
}

std::string noise(size_t size, unsigned seed) {
  std::mt19937_64 random(seed);
  std::string bytes;
  while (bytes.size() < size) bytes += little(random(), 8);
  bytes.resize(size);
  return bytes;
}

}  // namespace envctl::testing
