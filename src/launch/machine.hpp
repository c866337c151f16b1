// All that the launcher's code assumes of the machine that it is compiled for.
#pragma once

#include <elf.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace envctl::launch::machine {

using CallArguments = std::array<long, 6>;

#ifdef __x86_64__

inline constexpr uint16_t kElf = EM_X86_64;
inline constexpr const char* kLoaderFile = "ld-linux-x86-64.so.2";
inline constexpr const char* kDebianLibraries = "/usr/lib/x86_64-linux-gnu";
/// The headers of glibc 2.17 lack it.
inline constexpr long kMemfdCreate = 319;
/// How a function returns 34: `mov $34, %eax`, then `ret` or `pop %rbp`.
inline constexpr std::array<std::string_view, 2> kReturns34{
    {{"\xb8\x22\0\0\0\xc3", 6}, {"\xb8\x22\0\0\0\x5d", 6}}};

inline long system_call(long number, const CallArguments& in) {
  register long fourth asm("r10") = in[3];
  register long fifth asm("r8") = in[4];
  register long sixth asm("r9") = in[5];
  asm volatile("syscall"
               : "+a"(number)
               : "D"(in[0]), "S"(in[1]), "d"(in[2]), "r"(fourth), "r"(fifth), "r"(sixth)
               : "rcx", "r11", "memory");
  return number;
}

/// Starts a program as the kernel would, with no function for it to call at its exit.
[[noreturn, gnu::always_inline]] inline void jump(uint64_t entry, void* stack) {
  asm volatile("mov %0, %%rsp; xor %%edx, %%edx; jmp *%1"
               :
               : "r"(stack), "r"(entry)
               : "rdx", "memory");
  __builtin_unreachable();
}

/// Calls `envctl_start(stack, image, dynamic section)`.
#define ENVCTL_ENTRY_CODE                                                                   \
  "xor %ebp, %ebp; mov %rsp, %rdi; lea __ehdr_start(%rip), %rsi; lea _DYNAMIC(%rip), %rdx;" \
  "call envctl_start"

#elif defined(__aarch64__)

inline constexpr uint16_t kElf = EM_AARCH64;
inline constexpr const char* kLoaderFile = "ld-linux-aarch64.so.1";
inline constexpr const char* kDebianLibraries = "/usr/lib/aarch64-linux-gnu";
inline constexpr long kMemfdCreate = 279;
/// `mov w0, #34`, then `ret` or `ldp x29, x30, [sp], #32`.
inline constexpr std::array<std::string_view, 2> kReturns34{
    {{"\x40\x04\x80\x52\xc0\x03\x5f\xd6", 8}, {"\x40\x04\x80\x52\xfd\x7b\xc2\xa8", 8}}};

inline long system_call(long number, const CallArguments& in) {
  // A call between two of these lines could overwrite the registers, so there must be none.
  const auto [a, b, c, d, e, f] = in;
  register long which asm("x8") = number;
  register long first asm("x0") = a;
  register long second asm("x1") = b;
  register long third asm("x2") = c;
  register long fourth asm("x3") = d;
  register long fifth asm("x4") = e;
  register long sixth asm("x5") = f;
  asm volatile("svc 0"
               : "+r"(first)
               : "r"(which), "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth)
               : "memory");
  return first;
}

[[noreturn, gnu::always_inline]] inline void jump(uint64_t entry, void* stack) {
  asm volatile("mov sp, %0; mov x0, 0; br %1" : : "r"(stack), "r"(entry) : "x0", "memory");
  __builtin_unreachable();
}

#define ENVCTL_ENTRY_CODE                                  \
  "mov x29, 0; mov x30, 0; mov x0, sp;"                    \
  "adrp x1, __ehdr_start; add x1, x1, :lo12:__ehdr_start;" \
  "adrp x2, _DYNAMIC; add x2, x2, :lo12:_DYNAMIC; bl envctl_start"

#else
#error "envctl runs on x86-64 and aarch64"
#endif

}  // namespace envctl::launch::machine
