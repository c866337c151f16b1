// An environment on disk:
//
//   format        the version of this layout
//   current       the live generation's name, replaced by rename
//   bin/          stable launchers, which start the live generation's programs; and `activate`
//   lib/          leads editors to the live generation
//   g1/, g2/ …    generations; each is complete from the moment that it has such a name
//   retired/NAME  dated when NAME stopped being live, or was last asked for by name
//   pinned/NAME   keeps NAME from being pruned
//   envs/NAME/    in a project's `.envctl`, its named environments, each laid out like this
//   .draft-…/     a generation being made, or what a killed envctl left of one
//
// The folder is the user's to name, and may hold anything else. So each thing is known by its
// content before it is removed, never by its name alone.
//
// Running takes no lock. Callers that change a prefix keep each other out with a lock of their own.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace envctl::env {

struct Generation {
  std::string name;
  Path root;

  /// The lock that it was made from, and the copy of the project file beside that.
  Path lock_file() const;
  Path project_file() const;
  Path python() const;
};

class Prefix {
 public:
  using Clock = std::chrono::system_clock;
  /// No node sees another's jobs, so an old generation is kept for longer than clusters let a job
  /// wait and run.
  static constexpr std::chrono::days kKeepRetired{30};

  /// It need not exist yet. Throws if it was made by a newer envctl.
  explicit Prefix(const Path& root);

  const Path& root() const { return root_; }
  std::optional<Generation> current() const;
  /// The current generation; throws if there is none.
  Generation live() const;
  /// Throws, naming those that there are, if there is no such generation.
  Generation generation(const std::string& name) const;
  /// Oldest first.
  std::vector<Generation> generations() const;

  /// Whether it is an environment, rather than absent or another kind of folder.
  bool exists() const;
  /// Throws if it is no environment and cannot become one.
  void require_usable() const;
  /// Takes away all that a first `draft` made, and the folder too if nothing else is in it.
  void remove_unused(bool with_folder) const;

  /// An empty folder for the next generation, which nothing else looks at. This also clears away
  /// drafts that their makers left behind, and refuses a root that holds other people's files.
  TempFolder draft() const;
  /// Writes its file system to the disk, and so the store's files that it shares. Or a power cut
  /// could leave a live, empty file.
  void flush() const;
  /// Flushes a finished draft to the disk, and gives it its name. It is not live yet.
  Generation publish(TempFolder draft) const;
  /// Makes a generation live, by one rename, and brings bin/ into line.
  void switch_to(const Generation& generation) const;
  /// Restores whatever bin/ lacks for the live generation, and drops the other launchers.
  void refresh_launchers() const;
  /// Drops those that are hard links to a generation's own, which is damaged.
  void drop_launchers_of(const Generation& generation) const;

  void pin(const Generation& generation, bool pinned = true) const;
  bool is_pinned(const Generation& generation) const;
  /// When it was last live or asked for; unset for the live one.
  std::optional<Clock::time_point> retired_at(const Generation& generation) const;
  /// The generations that are not pinned and were retired more than `keep` ago; see also
  /// `users.hpp`. The newest is never among them, so that no name is used twice.
  std::vector<Generation> expired(Clock::duration keep = kKeepRetired) const;
  /// Removes one that is not live; a kill half way leaves no part of it under its name. Like the
  /// next, it works on a full disk.
  void remove(const Generation& generation) const;
  void clear_abandoned_drafts() const;

 private:
  bool is_generation(const std::string& name) const;
  void initialize() const;
  void add_launchers(const Generation& generation) const;

  bool has_format() const;
  /// The `.envctl` that it is or lies in; empty for any other place.
  Path hidden_folder() const;

  Path root_;
};

}  // namespace envctl::env
