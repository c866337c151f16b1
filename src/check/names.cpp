#include "check/names.hpp"

#include <cxxabi.h>

#include <charconv>
#include <cstdlib>
#include <memory>

#include "base/text.hpp"

namespace envctl::check {
namespace {

/// Takes a name that is written as LENGTH TEXT off the front; empty if there is none.
std::string_view take_source_name(std::string_view& rest) {
  size_t length = 0;
  const size_t digits =
      std::from_chars(rest.data(), rest.data() + rest.size(), length).ptr - rest.data();
  if (length == 0 || length > rest.size() - digits) return {};
  const std::string_view name = rest.substr(0, digits + length);
  rest.remove_prefix(name.size());
  return name;
}

}  // namespace

std::string demangle(std::string_view symbol) {
  std::string name(symbol);
  if (!symbol.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!text) return name;
  name = text.get();
  while (contains(name, " >")) name = replace_all(name, " >", ">");
  return replace_all(name, "basic_string<char, std::char_traits<char>, std::allocator<char>>",
                     "string");
}

std::string without_string_abi(std::string_view symbol) {
  return replace_all(replace_all(demangle(symbol), "__cxx11::", ""), "[abi:cxx11]", "");
}

bool uses_new_string_abi(std::string_view symbol) {
  return contains(symbol, "7__cxx11") || contains(symbol, "B5cxx11");
}

std::string original_soname(std::string_view soname) {
  constexpr size_t kHashDigits = 8;
  std::string name(soname);
  for (size_t dash = name.find('-'); dash != name.npos; dash = name.find('-', dash)) {
    const size_t end = dash + 1 + kHashDigits;
    const bool is_hash = end < name.size() && (name[end] == '.' || name[end] == '-') &&
                         is_hex(std::string_view(name).substr(dash + 1, kHashDigits), kHashDigits);
    if (is_hash) name.erase(dash, 1 + kHashDigits);
    if (!is_hash) ++dash;
  }
  return name;
}

std::string overload_stem(std::string_view symbol) {
  if (!symbol.starts_with("_Z")) return "";
  symbol.remove_prefix(2);
  const bool nested = symbol.starts_with('N');
  if (nested) symbol.remove_prefix(std::min(symbol.find_first_not_of("KVRO", 1), symbol.size()));
  std::string stem;
  while (true) {
    const std::string_view name = take_source_name(symbol);
    stem += name;
    if (symbol.starts_with("B5cxx11")) symbol.remove_prefix(7);
    if (name.empty() || !nested) break;
  }
  // Two lower-case letters are an operator, and C or D and a digit a constructor or destructor.
  if (nested && !stem.empty() && !symbol.starts_with('E') && !symbol.starts_with('I'))
    stem += symbol.substr(0, 2);
  return stem;
}

}  // namespace envctl::check
