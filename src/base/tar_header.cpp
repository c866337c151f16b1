#include "base/tar_header.hpp"

#include <array>
#include <numeric>
#include <span>

namespace envctl::tar {
namespace {

constexpr size_t kNameField = 100;
// 2000-01-01, since some tools take a date of 0 for a fault.
constexpr uint64_t kDate = 946'684'800;

// Octal and a NUL; a size of 8 GiB or more is in base 256.
void put_number(std::span<char> field, uint64_t value) {
  const bool fits = value >> (3 * (field.size() - 1)) == 0;
  for (size_t i = field.size() - (fits ? 1 : 0); i-- > 0; value >>= fits ? 3 : 8)
    field[i] = static_cast<char>(fits ? '0' + value % 8 : value % 256);
  if (!fits) field[0] = '\x80';
}

void append_block(std::string& out, std::string_view name, char type, uint64_t mode, uint64_t size,
                  std::string_view target) {
  std::array<char, kBlock> block{};
  const auto field = [&](size_t at, size_t length) { return std::span(block).subspan(at, length); };
  name.copy(block.data(), kNameField);
  put_number(field(100, 8), mode);
  put_number(field(108, 8), 0);
  put_number(field(116, 8), 0);
  put_number(field(124, 12), size);
  put_number(field(136, 12), kDate);
  block[156] = type;
  target.copy(&block[157], kNameField);
  std::string_view("ustar  ").copy(&block[257], 7);
  // The checksum counts its own field as spaces.
  const unsigned sum = std::accumulate(
      block.begin(), block.end(), 8U * ' ',
      [](unsigned total, char byte) { return total + static_cast<unsigned char>(byte); });
  put_number(field(148, 7), sum);
  block[155] = ' ';
  out.append(block.data(), block.size());
}

uint64_t long_name_size(std::string_view name) {
  return name.size() <= kNameField ? 0 : kBlock + padded(name.size() + 1);
}

void append_long_name(std::string& out, char type, std::string_view name) {
  if (long_name_size(name) == 0) return;
  append_block(out, "././@LongLink", type, 0, name.size() + 1, "");
  out.append(name).resize(padded(out.size() + 1));
}

}  // namespace

std::string header(Type type, std::string_view path, uint64_t mode, uint64_t size,
                   std::string_view target) {
  std::string out;
  append_long_name(out, 'K', target);
  append_long_name(out, 'L', path);
  append_block(out, path, static_cast<char>(type), mode, size, target);
  return out;
}

uint64_t header_size(std::string_view path, std::string_view target) {
  return long_name_size(target) + long_name_size(path) + kBlock;
}

}  // namespace envctl::tar
