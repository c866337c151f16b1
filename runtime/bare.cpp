// All that strings and vectors need from the C and C++ libraries, for programs that link neither.

#include <elf.h>
#include <sys/mman.h>

#include <cstddef>
#include <new>
#include <string>

#include "launch/system.hpp"
#include "process.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)

template class std::basic_string<char>;

namespace {

[[noreturn]] void give_up() {
  constexpr std::string_view kMessage = "error: the launcher is out of memory\n";
  envctl::launch::sys::call(SYS_write, 2, kMessage.data(), kMessage.size());
  envctl::runtime::exit_with(1);
}

}  // namespace

// NOLINTBEGIN(bugprone-std-namespace-modification): this file stands in for libstdc++
namespace std {
void __throw_bad_alloc() {
  give_up();
}
void __throw_bad_array_new_length() {
  give_up();
}
void __throw_length_error(const char* /*what*/) {
  give_up();
}
void __throw_logic_error(const char* /*what*/) {
  give_up();
}
void __throw_out_of_range_fmt(const char* /*format*/, ...) {
  give_up();
}
}  // namespace std
// NOLINTEND(bugprone-std-namespace-modification)

// These programs live for a millisecond, so memory is handed out in order, and only the latest
// block is taken back.
namespace {

char* heap_next = nullptr;
char* heap_end = nullptr;

size_t aligned(size_t size) {
  return (size + 15) & ~size_t{15};
}

}  // namespace

void* operator new(size_t size) {
  constexpr size_t kChunk = 1 << 20;
  size = aligned(size);
  if (size > static_cast<size_t>(heap_end - heap_next)) {
    const long chunk = envctl::launch::sys::call(SYS_mmap, 0, size + kChunk, PROT_READ | PROT_WRITE,
                                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (chunk < 0) give_up();
    heap_next = reinterpret_cast<char*>(chunk);
    heap_end = heap_next + size + kChunk;
  }
  heap_next += size;
  return heap_next - size;
}

void operator delete(void* /*block*/) noexcept {}

void operator delete(void* block, size_t size) noexcept {
  if (static_cast<char*>(block) + aligned(size) == heap_next) heap_next = static_cast<char*>(block);
}

// The C library's headers declare these in ways that differ by release, so they are defined under
// other names and given the usual ones for the linker.
void* copy_bytes(void* to, const void* from, size_t size) asm("memcpy");
void* move_bytes(void* to, const void* from, size_t size) asm("memmove");
void* fill_bytes(void* to, int value, size_t size) asm("memset");
int compare_bytes(const void* left, const void* right, size_t size) asm("memcmp");
const void* find_byte(const void* bytes, int value, size_t size) asm("memchr");
size_t text_length(const char* text) asm("strlen");

// The compiler gives this the machine's vector registers.
using Block [[gnu::vector_size(16), gnu::aligned(1), gnu::may_alias]] = unsigned char;

void* copy_bytes(void* to, const void* from, size_t size) {
  auto* out = static_cast<char*>(to);
  const auto* in = static_cast<const char*>(from);
  size_t at = 0;
  for (; at + sizeof(Block) <= size; at += sizeof(Block))
    *reinterpret_cast<Block*>(out + at) = *reinterpret_cast<const Block*>(in + at);
  for (; at < size; ++at) out[at] = in[at];
  return to;
}

void* move_bytes(void* to, const void* from, size_t size) {
  if (to < from) return copy_bytes(to, from, size);
  while (size-- > 0) static_cast<char*>(to)[size] = static_cast<const char*>(from)[size];
  return to;
}

void* fill_bytes(void* to, int value, size_t size) {
  auto* out = static_cast<unsigned char*>(to);
  const auto byte = static_cast<unsigned char>(value);
  size_t at = 0;
  for (; at + sizeof(Block) <= size; at += sizeof(Block))
    *reinterpret_cast<Block*>(out + at) = Block{} + byte;
  for (; at < size; ++at) out[at] = byte;
  return to;
}

int compare_bytes(const void* left, const void* right, size_t size) {
  const auto* ours = static_cast<const unsigned char*>(left);
  const auto* theirs = static_cast<const unsigned char*>(right);
  for (size_t i = 0; i < size; ++i) {
    if (ours[i] != theirs[i]) return ours[i] - theirs[i];
  }
  return 0;
}

// Sixteen bytes a step, since every start searches the host's loader with it.
const void* find_byte(const void* bytes, int value, size_t size) {
  const auto* at = static_cast<const char*>(bytes);
  using Halves [[gnu::vector_size(16)]] = uint64_t;
  const Block wanted = Block{} + static_cast<unsigned char>(value);
  for (; size >= sizeof(Block); at += sizeof(Block), size -= sizeof(Block)) {
    const auto matches = reinterpret_cast<Halves>(*reinterpret_cast<const Block*>(at) == wanted);
    // Both machines keep the first byte in the lowest bits.
    if (matches[0] != 0) return at + __builtin_ctzll(matches[0]) / 8;
    if (matches[1] != 0) return at + 8 + __builtin_ctzll(matches[1]) / 8;
  }
  for (; size > 0; ++at, --size) {
    if (*at == static_cast<char>(value)) return at;
  }
  return nullptr;
}

size_t text_length(const char* text) {
  size_t size = 0;
  while (text[size] != '\0') ++size;
  return size;
}

// The kernel picks the program's address, so that it is never in the way of the program that it
// goes on to load, and leaves the pointers in its data to be fixed here.
extern "C" [[gnu::used]] void envctl_start(long* stack, char* base, const Elf64_Dyn* dynamic) {
  const Elf64_Rela* table = nullptr;
  size_t count = 0;
  for (; dynamic->d_tag != DT_NULL; ++dynamic) {
    if (dynamic->d_tag == DT_RELA)
      table = reinterpret_cast<Elf64_Rela*>(base + dynamic->d_un.d_ptr);
    if (dynamic->d_tag == DT_RELASZ) count = dynamic->d_un.d_val / sizeof(Elf64_Rela);
  }
  for (size_t i = 0; table != nullptr && i < count; ++i) {
    *reinterpret_cast<char**>(base + table[i].r_offset) = base + table[i].r_addend;
  }
  envctl::runtime::start(envctl::runtime::Process(stack));
}

asm(".pushsection .text; .balign 4; .globl _start; _start:" ENVCTL_ENTRY_CODE "; .popsection");

// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
