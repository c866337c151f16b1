#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace envctl {

/// A version, ordered as PEP 440 says. Conda's looser forms (`2026c`, `1.1.1w`, `1.0_2`) and
/// drivers' (`535.104.05`) are taken too: an unknown label sorts as a pre-release, as in conda.
class Version {
 public:
  Version() = default;
  static Version parse(std::string_view text);
  static std::optional<Version> try_parse(std::string_view written);

  /// As it was written.
  const std::string& str() const { return text_; }
  const std::vector<uint64_t>& release() const { return release_; }
  /// One number of the release; zero past its end.
  uint64_t part(size_t index) const { return index < release_.size() ? release_[index] : 0; }
  /// The first numbers: `leading(2)` of 12.1.105 is "12.1".
  std::string leading(size_t count) const;

  bool is_prerelease() const { return !label_.empty() || dev_.has_value(); }
  bool is_postrelease() const { return post_.has_value(); }
  /// What follows `+`, such as "cu121".
  const std::string& local() const { return local_; }
  Version without_local() const;
  /// True if the epoch and the first `count` numbers agree.
  bool shares_release(const Version& other, size_t count) const;

  std::weak_ordering operator<=>(const Version& other) const;
  bool operator==(const Version& other) const { return (*this <=> other) == 0; }

 private:
  bool read_suffix(std::string_view text);

  std::string text_ = "0";
  uint64_t epoch_ = 0;
  std::vector<uint64_t> release_;
  std::string label_;
  uint64_t label_number_ = 0;
  std::optional<uint64_t> post_;
  std::optional<uint64_t> dev_;
  std::string local_;
};

/// A set of versions: `>=2.1,!=2.2.*`, or conda's `1.2.*|>=2`. An empty one holds them all.
class Specifier {
 public:
  /// PEP 440's, each before any that it starts with.
  static constexpr std::array<std::string_view, 8> kOperators{
      "===", "==", "!=", "<=", ">=", "~=", "<", ">"};

  static Specifier parse(std::string_view text);

  bool contains(const Version& version) const;
  bool empty() const { return text_.empty(); }
  const std::string& str() const { return text_; }
  /// As strict PEP 440, which has no `|`: a set with alternatives becomes empty.
  std::string pep440() const;
  /// With no upper limit: `==1.2` gives `>=1.2`. A set with alternatives becomes empty.
  Specifier or_later() const;

 private:
  /// In the order of `kOperators`.
  enum class Operator { identical, equal, unequal, at_most, at_least, compatible, less, greater };
  struct Clause {
    Operator op;
    Version version;
    bool wildcard;

    bool holds(const Version& candidate) const;
  };
  static Clause parse_clause(std::string_view text);

  std::string text_;
  /// Null for the empty set. Copies share it, since records are copied often.
  std::shared_ptr<const std::vector<std::vector<Clause>>> alternatives_;
};

}  // namespace envctl
