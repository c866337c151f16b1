#pragma once

#include <chrono>
#include <mutex>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/reporter.hpp"
#include "base/text.hpp"

namespace envctl::cli {

/// The only thing that prints: data to stdout, all else to stderr. A terminal gets a progress bar
/// and colour (unless NO_COLOR is set); a log gets plain lines.
class Console : public Reporter {
 public:
  enum class Volume { quiet, usual, verbose };

  Console();

  /// A quiet one prints only data, warnings and errors; a verbose one also each program it starts.
  void set_volume(Volume volume);

  void print(std::string_view data);
  /// Text for stderr, as it is.
  void print_aside(std::string_view text);
  /// Rows to stdout, in aligned columns.
  void print_table(const std::vector<Strings>& rows);
  void print_error(const Error& error);

  void note(std::string_view text) override;
  void warn(std::string_view text) override;
  void begin(std::string_view title, uint64_t total, Unit unit) override;
  void advance(uint64_t amount) override;
  void update(std::string_view title, uint64_t done, uint64_t total) override;
  void end() override;

 private:
  using Clock = std::chrono::steady_clock;

  std::string paint(std::string_view colour, std::string_view text) const;
  void erase_bar();
  void show_progress();

  Volume volume_ = Volume::usual;
  Clock::time_point start_ = Clock::now();
  bool terminal_;
  bool colour_;
  std::mutex mutex_;
  std::string title_;
  std::string last_line_;  ///< Of progress, in a log.
  uint64_t total_ = 0;
  uint64_t done_ = 0;
  Unit unit_ = Unit::items;
  Clock::time_point next_update_;
  bool bar_shown_ = false;
};

}  // namespace envctl::cli
