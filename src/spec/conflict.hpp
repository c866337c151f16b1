#pragma once

// A request that cannot be met is an answer, which a search may go on from. What keeps envctl from
// getting an answer, such as an index that is down, is thrown, and no search catches it.

#include <variant>

#include "base/error.hpp"
#include "base/text.hpp"

namespace envctl {

struct Conflict {
  enum class Reason {
    no_solution,
    no_such_package,
    not_on_its_index,  ///< The one that it is tied to.
    other_file,        ///< Than the one whose hash is stated.
    offline,           ///< Only an index could tell.
  };

  /// What the user is told if nothing else works.
  Error refusal;
  /// Those of the requirements that have a part in it.
  Strings involved;
  Reason reason = Reason::no_solution;

  /// Whether it would be the same with another Python or other versions.
  bool is_final() const { return reason != Reason::no_solution; }
};

/// A value, or the conflict that stands in its way.
template <typename Value>
class Answer {
 public:
  Answer(Value value) : held_(std::move(value)) {}
  Answer(Conflict conflict) : held_(std::move(conflict)) {}

  explicit operator bool() const { return held_.index() == 0; }
  Value& operator*() { return std::get<0>(held_); }
  const Value& operator*() const { return std::get<0>(held_); }
  Value* operator->() { return &**this; }
  const Value* operator->() const { return &**this; }
  Conflict& conflict() { return std::get<1>(held_); }
  const Conflict& conflict() const { return std::get<1>(held_); }

  /// For a caller that has nothing else to try. Throws the refusal.
  Value value() && {
    if (!*this) throw Error(conflict().refusal);
    return std::move(**this);
  }

 private:
  std::variant<Value, Conflict> held_;
};

}  // namespace envctl
