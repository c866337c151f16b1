// The two CPU architectures, and what each tool calls them.
#pragma once

#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace envctl {

/// A stored file that names none is for x86-64.
enum class Arch : uint8_t { x86_64, aarch64 };

inline constexpr std::array kArchs{Arch::x86_64, Arch::aarch64};

#ifdef __aarch64__
inline constexpr Arch kHostArch = Arch::aarch64;
#else
inline constexpr Arch kHostArch = Arch::x86_64;
#endif

struct ArchNames {
  std::string_view name;         ///< Ours.
  std::string_view machine;      ///< In `uname -m`, wheel tags and compiler triplets.
  std::string_view conda;        ///< conda's subdirectory.
  std::string_view cuda_target;  ///< Under a CUDA toolkit's `targets/`.
  uint16_t elf_machine;
};

constexpr ArchNames names_of(Arch arch) {
  return arch == Arch::x86_64 ? ArchNames{"x86-64", "x86_64", "linux-64", "x86_64-linux", 62}
                              : ArchNames{"aarch64", "aarch64", "linux-aarch64", "sbsa-linux", 183};
}

/// Also takes other usual spellings, such as `x86_64` and `arm64`.
Arch parse_arch(std::string_view text);

/// The name to store: nothing for x86-64, so that such files stay as earlier releases wrote them.
constexpr std::string_view stored_name(Arch arch) {
  return arch == Arch::x86_64 ? "" : names_of(arch).name;
}

}  // namespace envctl

template <>
struct fmt::formatter<envctl::Arch> : formatter<std::string_view> {
  auto format(envctl::Arch arch, format_context& context) const {
    return formatter<std::string_view>::format(envctl::names_of(arch).name, context);
  }
};
