#include "check/python_imports.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace envctl::check {
namespace {

/// Gives the lines of Python source that start outside a triple-quoted string.
class CodeLines {
 public:
  explicit CodeLines(std::string_view source) : rest_(source) {}

  bool done() const { return rest_.empty(); }

  std::string_view next() {
    const std::string_view line = rest_.substr(0, rest_.find('\n'));
    size_t end = line.size();
    const size_t quote = std::min(line.find(R"(""")"), line.find("'''"));
    if (quote != line.npos && line.find('#') > quote) {
      const size_t close = rest_.find(line.substr(quote, 3), quote + 3);
      end = close == rest_.npos ? close : rest_.find('\n', close);
    }
    rest_.remove_prefix(end >= rest_.size() ? rest_.size() : end + 1);
    return line.substr(0, line.find('#'));
  }

  /// `first` with the lines that continue it, and without brackets.
  std::string statement(std::string_view first) {
    std::string text(first);
    while (!done() && (text.ends_with('\\') || (contains(text, "(") && !contains(text, ")"))))
      text.append(" ").append(trim(next()));
    std::ranges::replace_if(text, [](char c) { return c == '(' || c == ')' || c == '\\'; }, ' ');
    return text.substr(0, text.find(';'));
  }

 private:
  std::string_view rest_;
};

std::string absolute_module(std::string_view name, std::string_view file) {
  if (!name.starts_with('.')) return std::string(name);
  for (; name.starts_with('.'); name.remove_prefix(1))
    file = file.substr(0, contains(file, "/") ? file.rfind('/') : 0);
  std::string base = replace_all(file, "/", ".");
  if (!name.empty() && !base.empty()) base += '.';
  return base.append(name);
}

Strings imported_names(std::string_view statement, std::string_view file) {
  Strings names;
  std::string prefix;
  if (statement.starts_with("from ")) {
    const auto [from, rest] = split_once(statement.substr(5), " import ");
    names.push_back(absolute_module(trim(from), file));
    prefix = names.back() + ".";
    statement = rest;
  } else {
    statement.remove_prefix(7);
  }
  for (const std::string_view item : split(statement, ',')) {
    const auto words = split_words(item);
    if (!words.empty() && words[0] != "*") names.push_back(prefix + std::string(words[0]));
  }
  return names;
}

/// A `try` at the top of a file. If its handler raises, it only rewords the error.
struct TopLevelTry {
  size_t indent = 0;
  bool in_handler = false;
  std::vector<size_t> imports;
};

}  // namespace

std::vector<ImportStatement> parse_imports(std::string_view source, std::string_view file) {
  std::vector<ImportStatement> found;
  std::optional<TopLevelTry> block;
  for (CodeLines lines(source); !lines.done();) {
    const std::string_view line = lines.next();
    const std::string_view code = trim(line);
    if (code.empty()) continue;
    const size_t indent = line.find_first_not_of(" \t");
    if (indent == 0 && block && code.starts_with("except")) {
      block->in_handler = true;
    } else if (indent == 0) {
      block = code == "try:" ? std::optional(TopLevelTry()) : std::nullopt;
    } else if (block && block->indent == 0) {
      block->indent = indent;
    }
    const bool in_block = block && indent == block->indent;
    if (in_block && block->in_handler && (code == "raise" || code.starts_with("raise "))) {
      for (const size_t index : block->imports) found[index].guarded = false;
    }
    if (!code.starts_with("import ") && !code.starts_with("from ")) continue;
    const std::string statement = lines.statement(code);
    if (statement.size() <= 7) continue;
    for (std::string& name : imported_names(statement, file)) {
      if (in_block && !block->in_handler) block->imports.push_back(found.size());
      found.push_back({std::move(name), indent != 0});
    }
  }
  return found;
}

std::string module_name_of(std::string_view file) {
  std::string name = replace_all(file.substr(0, file.find('.', file.rfind('/') + 1)), "/", ".");
  constexpr std::string_view kInit = ".__init__";
  if (name.ends_with(kInit)) name.resize(name.size() - kInit.size());
  return name;
}

}  // namespace envctl::check
