#pragma once

// One budget of cores and memory for all builds that run side by side.
//
// Every compiler of a build starts through envctl_compile.py, which connects to this server's
// socket, sends one line and waits for a byte. The job ends when the connection closes, so a killed
// compiler cannot keep its share.
//
//   PACKAGE job GB      asks to compile one file
//   PACKAGE probe GB    the same for a configure test, which is not counted
//   PACKAGE plan N KEY  announces N files; a KEY counts once

#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "base/fd.hpp"
#include "base/reporter.hpp"
#include "base/text.hpp"
#include "base/work_folder.hpp"

namespace envctl::build {

class JobServer {
 public:
  struct Budget {
    unsigned cpus = 1;
    uint64_t memory = 0;  ///< In bytes. One job always runs, whatever it needs.
  };

  JobServer(Budget budget, Reporter& reporter);
  JobServer(const JobServer&) = delete;
  JobServer& operator=(const JobServer&) = delete;
  ~JobServer();

  Path socket() const { return folder_.path() / "jobs"; }

  // A package is part of the progress line between these two calls.
  void begin(const std::string& package);
  /// Returns how many files it compiled.
  uint64_t end(const std::string& package);

  void plan(const std::string& package, const std::string& key, uint64_t files);

 private:
  struct Client {
    Fd connection;
    std::string line;
    std::string package;
    uint64_t memory = 0;
    bool counted = false;
    enum class State { reading, waiting, running } state = State::reading;
  };

  struct Progress {
    std::map<std::string, uint64_t> plans;
    uint64_t done = 0;
  };

  void serve();
  /// False once the client is finished.
  bool read_from(Client& client);
  void admit();
  void show_progress();

  Budget budget_;
  Reporter& reporter_;
  WorkFolder folder_;
  Fd listener_;
  Fd stop_;
  std::mutex mutex_;
  std::list<Client> clients_;  ///< In the order of their arrival.
  std::map<std::string, Progress> packages_;
  uint64_t files_of_ended_ = 0;  ///< They stay in the count, so that it never goes back.
  std::optional<Step> step_;
  std::jthread thread_;
};

}  // namespace envctl::build
