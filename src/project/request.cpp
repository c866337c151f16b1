#include "project/request.hpp"

#include <array>

namespace envctl {
namespace {

std::string_view word_for(Request::Kind kind) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"profile", "package", "editable", "constraint", "override", "index", "exclude-newer", "base",
       "cuda-home", "manifest", "source", "build", "portable", "gpu", "driver", "glibc", "cpu",
       "arch"});
  return kWords.at(static_cast<size_t>(kind));
}

}  // namespace

void Request::add(Kind kind, std::string_view value) {
  if (value.empty()) return;
  std::string line = fmt::format("{} {}", word_for(kind), value);
  const auto place = std::ranges::lower_bound(lines_, line);
  if (place == lines_.end() || *place != line) lines_.insert(place, std::move(line));
}

bool Request::has(const Requirement& package) const {
  return contains(lines_, fmt::format("{} {}", word_for(Kind::package), package.str()));
}

Strings Request::values(Kind kind) const {
  Strings found;
  for (const std::string& line : lines_) {
    const auto [word, value] = split_once(line, " ");
    if (word == word_for(kind)) found.emplace_back(value);
  }
  return found;
}

std::string Request::profile() const {
  const Strings names = values(Kind::profile);
  return names.empty() ? "" : names.front();
}

std::vector<Requirement> Request::requirements(Kind kind) const {
  std::vector<Requirement> found;
  for (const std::string& spec : values(kind)) found.push_back(Requirement::parse(spec));
  return found;
}

Indexes Request::indexes() const {
  Indexes found;
  for (const std::string& text : values(Kind::index)) found.push_back(Index::parse(text));
  return found;
}

Request Request::without(const Request& other) const {
  Strings rest = lines_;
  std::erase_if(rest, [&](const std::string& line) { return contains(other.lines_, line); });
  return Request(std::move(rest));
}

bool RequestChange::changes_platform() const {
  using enum Request::Kind;
  return std::ranges::any_of(
      std::array{profile, base, cuda_home, portable, gpu, driver, glibc, cpu, arch},
      [&](Request::Kind kind) { return touches(kind); });
}

}  // namespace envctl
