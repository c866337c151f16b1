#include "spec/version.hpp"

#include <tuple>

#include "base/error.hpp"
#include "base/text.hpp"

namespace envctl {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";
constexpr std::string_view kSeparators = "._-";

std::string_view take(std::string_view& text, std::string_view characters, size_t most = -1) {
  const std::string_view run = text.substr(0, std::min(most, text.find_first_not_of(characters)));
  text.remove_prefix(run.size());
  return run;
}

// Numbers sort above words in a local version, and by value.
std::vector<std::pair<std::optional<uint64_t>, std::string_view>> local_key(std::string_view text) {
  std::vector<std::pair<std::optional<uint64_t>, std::string_view>> key;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find_first_of(kSeparators));
    const auto number = parse_number(part);
    key.emplace_back(number, number ? "" : part);
    text.remove_prefix(std::min(text.size(), part.size() + 1));
  }
  return key;
}

}  // namespace

bool Version::read_suffix(std::string_view text) {
  while (!text.empty()) {
    take(text, kSeparators, 1);
    std::string_view word = take(text, kLetters);
    if (!word.empty()) take(text, kSeparators, 1);
    const std::string_view digits = take(text, kDigits);
    if (word.empty() && digits.empty()) return false;
    const auto number = digits.empty() ? std::optional<uint64_t>(0) : parse_number(digits);
    if (!number || dev_) return false;

    if (word == "dev") {
      dev_ = number;
    } else if (word.empty() || word == "post" || word == "rev" || word == "r") {
      if (post_) return false;
      post_ = number;
    } else {
      if (!label_.empty() || post_) return false;
      if (word == "alpha" || word == "beta") word = word.substr(0, 1);
      const bool candidate = (word == "c" && !digits.empty()) || word == "pre" || word == "preview";
      label_ = candidate ? "rc" : word;
      label_number_ = *number;
    }
  }
  return true;
}

std::optional<Version> Version::try_parse(std::string_view written) {
  Version version;
  version.text_ = trim(written);
  const std::string folded = lower(version.text_);
  auto [text, local] = split_once(folded, "+");
  version.local_ = local;
  const bool is_label = !local.empty() && std::ranges::all_of(local, [](unsigned char c) {
    return std::isalnum(c) != 0 || kSeparators.find(char(c)) != std::string_view::npos;
  });
  if (contains(folded, "+") && !is_label) return std::nullopt;
  take(text, "v", 1);
  if (contains(text, "!")) {
    const auto [epoch, rest] = split_once(text, "!");
    if (!parse_number(epoch)) return std::nullopt;
    version.epoch_ = *parse_number(epoch);
    text = rest;
  }
  while (true) {
    const auto number = parse_number(take(text, kDigits));
    if (!number) return std::nullopt;
    version.release_.push_back(*number);
    if (text.size() < 2 || text[0] != '.' || !contains(kDigits, text.substr(1, 1))) break;
    text.remove_prefix(1);
  }
  if (!version.read_suffix(text)) return std::nullopt;
  return version;
}

Version Version::parse(std::string_view text) {
  if (auto version = try_parse(text)) return *std::move(version);
  throw Error("`{}` is not a version", text).hint("write numbers and dots, such as 2.7.0");
}

std::string Version::leading(size_t count) const {
  std::string text = std::to_string(part(0));
  for (size_t i = 1; i < count; ++i) text += fmt::format(".{}", part(i));
  return text;
}

Version Version::without_local() const {
  Version version = *this;
  version.text_ = split_once(text_, "+").first;
  version.local_.clear();
  return version;
}

bool Version::shares_release(const Version& other, size_t count) const {
  for (size_t i = 0; i < count; ++i) {
    if (part(i) != other.part(i)) return false;
  }
  return epoch_ == other.epoch_;
}

std::weak_ordering Version::operator<=>(const Version& other) const {
  if (epoch_ != other.epoch_) return epoch_ <=> other.epoch_;
  for (size_t i = 0; i < std::max(release_.size(), other.release_.size()); ++i) {
    if (part(i) != other.part(i)) return part(i) <=> other.part(i);
  }
  const auto key = [](const Version& v) {
    // 1.0.dev1 < 1.0a1 < 1.0 < 1.0.post1, and X.dev1 < X throughout.
    const int phase = !v.label_.empty() ? 1 : (v.dev_ && !v.post_) ? 0 : 2;
    return std::tuple(phase, std::string_view(v.label_), v.label_number_, v.post_, !v.dev_, v.dev_,
                      local_key(v.local_));
  };
  return key(*this) <=> key(other);
}

Specifier::Clause Specifier::parse_clause(std::string_view text) {
  Clause clause{Operator::equal, {}, false};
  const auto symbol =
      std::ranges::find_if(kOperators, [&](std::string_view op) { return text.starts_with(op); });
  if (symbol != kOperators.end()) {
    clause.op = static_cast<Operator>(symbol - kOperators.begin());
    text.remove_prefix(symbol->size());
  } else if (text.starts_with('=')) {
    clause.wildcard = true;  // Conda's `=3.11` means 3.11.*.
    text.remove_prefix(1);
  }
  if (text.ends_with('*')) {
    clause.wildcard = true;
    text.remove_suffix(text.ends_with(".*") ? 2 : 1);
  }
  if (!text.empty() || !clause.wildcard) clause.version = Version::parse(text);
  if (clause.op == Operator::compatible && clause.version.release().size() < 2) {
    throw Error("`~={}` needs at least two numbers", text).hint("write `~={}.0`", text);
  }
  return clause;
}

Specifier Specifier::parse(std::string_view text) {
  Specifier specifier;
  for (const std::string_view part : split(text, ',')) {
    const auto words = split_words(part);
    if (words.empty()) continue;
    // A space may follow the operator, but `1 2` is not 12.
    if (words.size() > 2 ||
        (words.size() == 2 && words[0].find_first_not_of("<>=!~") != std::string_view::npos)) {
      throw Error("`{}` is not a version range", text).hint("put commas between its parts");
    }
    if (!specifier.empty()) specifier.text_ += ',';
    for (const std::string_view word : words) specifier.text_ += word;
  }
  if (specifier.text_ == "*") specifier.text_.clear();
  if (specifier.empty()) return specifier;
  const auto alternatives = std::make_shared<std::vector<std::vector<Clause>>>();
  specifier.alternatives_ = alternatives;
  for (const std::string_view alternative : split(specifier.text_, '|')) {
    auto& clauses = alternatives->emplace_back();
    for (const std::string_view each : split(alternative, ','))
      clauses.push_back(parse_clause(each));
  }
  return specifier;
}

bool Specifier::Clause::holds(const Version& candidate) const {
  if (!candidate.local().empty() && version.local().empty() && op != Operator::identical) {
    return holds(candidate.without_local());
  }
  const size_t length = version.release().size();
  const bool same_release =
      candidate.shares_release(version, std::max(length, candidate.release().size()));
  const bool matches = wildcard ? candidate.shares_release(version, length) : candidate == version;
  switch (op) {
    case Operator::equal:
      return matches;
    case Operator::unequal:
      return !matches;
    case Operator::at_most:
      return candidate <= version;
    case Operator::at_least:
      return candidate >= version;
    case Operator::less:
      return candidate < version &&
             (!same_release || !candidate.is_prerelease() || version.is_prerelease());
    case Operator::greater:
      return candidate > version &&
             (!same_release || !candidate.is_postrelease() || version.is_postrelease());
    case Operator::compatible:
      return candidate >= version && candidate.shares_release(version, length - 1);
    case Operator::identical:
      return lower(candidate.str()) == lower(version.str());
  }
  return false;
}

std::string Specifier::pep440() const {
  if (empty() || alternatives_->size() != 1) return "";
  Strings clauses;
  for (const auto& [op, version, wildcard] : alternatives_->front()) {
    if (version.release().empty()) continue;
    const bool keeps_star = wildcard && (op == Operator::equal || op == Operator::unequal);
    clauses.push_back(fmt::format("{}{}{}", kOperators.at(static_cast<size_t>(op)), version.str(),
                                  keeps_star ? ".*" : ""));
  }
  return fmt::to_string(fmt::join(clauses, ","));
}

Specifier Specifier::or_later() const {
  if (empty() || alternatives_->size() != 1) return {};
  Strings clauses;
  for (const auto& [op, version, wildcard] : alternatives_->front()) {
    if (op == Operator::unequal || op == Operator::at_most || op == Operator::less ||
        version.release().empty())
      continue;
    clauses.push_back((op == Operator::greater ? ">" : ">=") + version.without_local().str());
  }
  return parse(fmt::to_string(fmt::join(clauses, ",")));
}

bool Specifier::contains(const Version& version) const {
  return empty() || std::ranges::any_of(*alternatives_, [&](const auto& clauses) {
           return std::ranges::all_of(clauses, [&](const Clause& c) { return c.holds(version); });
         });
}

}  // namespace envctl
