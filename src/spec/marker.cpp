#include "spec/marker.hpp"

#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "spec/requirement.hpp"

namespace envctl {
namespace {

class MarkerParser {
 public:
  MarkerParser(std::string_view marker, const Interpreter& interpreter, std::string_view extra)
      : marker_(marker), rest_(marker), interpreter_(interpreter), extra_(extra) {}

  bool evaluate() {
    const bool result = any(0);
    if (!trim(rest_).empty()) throw malformed();
    return result;
  }

 private:
  static constexpr int kMaxDepth = 32;

  Error malformed() const {
    return Error("`{}` is not an environment marker", marker_.substr(0, 200))
        .hint("write one such as `python_version >= \"3.10\"`");
  }

  bool accept(std::string_view token) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  bool any(int depth) {
    bool result = all(depth);
    while (accept("or")) result |= all(depth);
    return result;
  }

  bool all(int depth) {
    bool result = term(depth);
    while (accept("and")) result &= term(depth);
    return result;
  }

  bool term(int depth) {
    if (!accept("(")) return comparison();
    if (depth == kMaxDepth) throw malformed();
    const bool result = any(depth + 1);
    if (!accept(")")) throw malformed();
    return result;
  }

  bool comparison() {
    compares_extras_ = false;
    const std::string left = operand();
    if (accept("in")) return contains(operand(), left);
    if (accept("not")) return accept("in") ? !contains(operand(), left) : throw malformed();
    for (const std::string_view op : Specifier::kOperators) {
      if (accept(op)) return compare(left, op, operand());
    }
    throw malformed();
  }

  bool compare(const std::string& left, std::string_view op, const std::string& right) const {
    if (compares_extras_) return (normalize_name(left) == normalize_name(right)) == (op != "!=");
    const auto version = Version::try_parse(left);
    if (version && Version::try_parse(replace_all(right, ".*", ""))) {
      return Specifier::parse(fmt::format("{}{}", op, right)).contains(*version);
    }
    if (left == right) return op.ends_with('=') && op != "!=";
    return op == "!=" || op.starts_with(left < right ? '<' : '>');
  }

  std::string operand() {
    for (const std::string_view quote : {"\"", "'"}) {
      if (!accept(quote)) continue;
      if (!contains(rest_, quote)) throw malformed();
      const auto [text, rest] = split_once(rest_, quote);
      rest_ = rest;
      return std::string(text);
    }
    const std::string_view word =
        rest_.substr(0, rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyz_."));
    rest_.remove_prefix(word.size());
    return value_of(replace_all(word, ".", "_"));
  }

  std::string value_of(const std::string& name) {
    static const std::map<std::string, std::string> kFixed{
        {"implementation_name", "cpython"},
        {"os_name", "posix"},
        {"platform_python_implementation", "CPython"},
        {"platform_release", ""},
        {"platform_system", "Linux"},
        {"platform_version", ""},
        {"python_implementation", "CPython"},
        {"sys_platform", "linux"}};
    if (name == "python_version") return interpreter_.python.leading(2);
    if (name == "python_full_version" || name == "implementation_version")
      return interpreter_.python.leading(3);
    if (name == "platform_machine") return std::string(names_of(interpreter_.arch).machine);
    if (name == "extra") {
      compares_extras_ = true;
      return std::string(extra_);
    }
    if (const auto fixed = kFixed.find(name); fixed != kFixed.end()) return fixed->second;
    throw malformed();
  }

  std::string_view marker_;
  std::string_view rest_;
  const Interpreter& interpreter_;
  std::string_view extra_;
  bool compares_extras_ = false;
};

}  // namespace

std::set<std::string> extras_in(std::string_view marker) {
  std::set<std::string> extras;
  if (!contains(marker, "extra")) return extras;
  const std::string text = replace_all(marker, "'", "\"");
  const auto parts = split(text, '"');
  // Every second part is a literal, and `extra` stands on one side of it.
  for (size_t i = 1; i + 1 < parts.size(); i += 2) {
    const std::string before = replace_all(parts[i - 1], " ", ""),
                      after = replace_all(parts[i + 1], " ", "");
    if (before.ends_with("extra==") || after.starts_with("==extra"))
      extras.insert(normalize_name(parts[i]));
  }
  return extras;
}

bool marker_holds(std::string_view marker, const Interpreter& interpreter, std::string_view extra) {
  return marker.empty() || MarkerParser(marker, interpreter, extra).evaluate();
}

}  // namespace envctl
