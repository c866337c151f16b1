#pragma once

#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

namespace envctl {

/// How library code tells the user what is going on; the command line decides how it looks.
/// This base class says nothing. Any thread may call any method.
class Reporter {
 public:
  enum class Unit { bytes, items, files };

  virtual ~Reporter() = default;

  /// A line worth reading: a sentence that starts with a capital and has no final stop.
  virtual void note(std::string_view /*text*/) {}
  /// For what each round of a repair would say again.
  void note_once(std::string_view text) {
    const std::lock_guard lock(noted_mutex_);
    if (noted_.emplace(text).second) note(text);
  }
  /// Worded like an Error, and says what to do about it.
  virtual void warn(std::string_view /*text*/) {}

  /// Starts a long step, such as "Fetching". One runs at a time; use `Step`.
  virtual void begin(std::string_view /*title*/, uint64_t /*total*/, Unit /*unit*/) {}
  virtual void advance(uint64_t /*amount*/) {}
  /// Restates a step that learns its size as it goes. A `total` of 0 is unknown.
  virtual void update(std::string_view /*title*/, uint64_t /*done*/, uint64_t /*total*/) {}
  virtual void end() {}

 private:
  std::mutex noted_mutex_;
  std::set<std::string> noted_;
};

/// A long step, from construction to destruction.
class Step {
 public:
  Step(Reporter& reporter, std::string_view title, uint64_t total,
       Reporter::Unit unit = Reporter::Unit::items)
      : reporter_(reporter) {
    reporter_.begin(title, total, unit);
  }
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step() { reporter_.end(); }

  void advance(uint64_t amount = 1) { reporter_.advance(amount); }
  void update(std::string_view title, uint64_t done, uint64_t total) {
    reporter_.update(title, done, total);
  }

 private:
  Reporter& reporter_;
};

}  // namespace envctl
