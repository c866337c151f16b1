#include "launch/cpu.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <array>
#include <cstring>

#include "launch/system.hpp"
#include "launch/words.hpp"

namespace envctl::launch {

#ifdef __x86_64__

namespace {

using Registers = std::array<uint32_t, 4>;

Registers cpuid(uint32_t leaf) {
  Registers out{};
  __cpuid_count(leaf, 0, out[0], out[1], out[2], out[3]);
  return out;
}

}  // namespace

std::string cpu_digest() {
  const Registers basic = cpuid(1);
  const Registers extended = cpuid(7);
  // The model and the feature bits, but not the core's own number.
  const std::array facts{basic[0], basic[2], basic[3], extended[1], extended[2]};
  return digest({reinterpret_cast<const char*>(facts.data()), sizeof facts}).substr(0, 8);
}

bool cpu_runs_private_glibc() {
  return (cpuid(7)[1] & bit_AVX2) != 0;
}

#else

// A program may not read Arm's feature registers on every kernel, but it is always told the bits.
std::string cpu_digest() {
  constexpr uint64_t kSecondFeatureWord = 26;  // AT_HWCAP2
  const std::string vector = sys::read_file("/proc/self/auxv").value_or("");
  std::string features;
  for (size_t at = 0; at + sizeof(Elf64_auxv_t) <= vector.size(); at += sizeof(Elf64_auxv_t)) {
    uint64_t type = 0;
    std::memcpy(&type, &vector[at], sizeof type);
    if (type == AT_HWCAP || type == kSecondFeatureWord)
      features.append(&vector[at], sizeof(Elf64_auxv_t));
  }
  return digest(features).substr(0, 8);
}

bool cpu_runs_private_glibc() {
  return true;
}

#endif

}  // namespace envctl::launch
