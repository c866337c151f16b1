#include "launch/environment.hpp"

#include <algorithm>

namespace envctl::launch {
namespace {

bool defines(std::string_view entry, std::string_view name) {
  return entry.size() > name.size() && entry[name.size()] == '=' && entry.starts_with(name);
}

}  // namespace

Environment::Environment(const char* const* entries) {
  for (; *entries != nullptr; ++entries) entries_.emplace_back(*entries);
}

std::string Environment::get(std::string_view name) const {
  for (const std::string& entry : entries_) {
    if (defines(entry, name)) return entry.substr(name.size() + 1);
  }
  return "";
}

bool Environment::has(std::string_view name) const {
  return std::ranges::any_of(entries_,
                             [&](const std::string& each) { return defines(each, name); });
}

void Environment::set(std::string_view name, std::string_view value) {
  unset(name);
  entries_.push_back(concat({name, "=", value}));
}

void Environment::unset(std::string_view name) {
  std::erase_if(entries_, [&](const std::string& entry) { return defines(entry, name); });
}

void Environment::set_list(std::string_view name, const Words& items) {
  if (items.empty()) {
    unset(name);
  } else {
    set(name, join(items, ":"));
  }
}

}  // namespace envctl::launch
