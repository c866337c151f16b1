// The driver's world as it really is: the resolver, the store, the builder and the trial.
#pragma once

#include "sync/attempt.hpp"
#include "sync/edits.hpp"
#include "sync/transaction.hpp"

namespace envctl::sync {

/// The project's two files, as they were when they were read.
struct Stored {
  std::optional<std::string> project_text;
  std::optional<Lock> lock;
  std::string lock_text;
};

Stored read_stored(const Workspace& workspace);

class LiveInstaller : public Installer {
 public:
  /// `shared` are the versions of the project's other environments, to take where they fit.
  LiveInstaller(const Workspace& workspace, const Job& job, const Stored& stored,
                Preferences shared = {})
      : workspace_(workspace), job_(job), stored_(stored), shared_(std::move(shared)) {}
  LiveInstaller(const LiveInstaller&) = delete;
  /// Leaves no trace of a first environment that never went live.
  ~LiveInstaller() override;

  /// `shared` are repairs that other environments have found.
  Attempt first_attempt(const Additions& additions, const Repairs& shared) const;
  /// The project as it is, if that is what the job asks for and it is installed.
  std::optional<Plan> plan_in_force(const Additions& additions) const;

  Answer<Plan> plan(const Attempt& attempt) override;
  Verdict install(const Plan& plan) override;
  std::vector<Repairs> propose(const resolve::Fault& fault, const Plan& plan,
                               size_t wanted) override;
  std::optional<Repair> advance(const Repair& repair, const Plan& plan,
                                const Version& fails) override;

  /// Changes to the user's own pins that might mend the fault. They are not tried.
  std::vector<Requirement> suggest(const resolve::Fault& fault, const Plan& plan) const;

  /// Writes the plan's files and makes it live. Returns the generation, if one had to be made.
  std::string commit(const Plan& plan, const Transaction& transaction);

 private:
  std::string reason_to_solve(const Project& project, const Attempt& attempt) const;
  std::optional<env::Generation> serving_generation(const Plan& plan) const;
  template <typename Advice>
  auto consult(Advice advice, const resolve::Fault& fault, const Plan& plan) const;
  bool may_repair(const resolve::Fault& fault) const;
  void make_draft_of(const Plan& plan);

  const Workspace& workspace_;
  const Job& job_;
  const Stored& stored_;
  Preferences shared_;
  /// Only one is kept at a time, since a cluster's quota of files is small.
  std::optional<Draft> draft_;
  ProjectFiles drafted_;
  bool has_introduced_ = false;
  /// The faults for which the user has been told that a repair is sought.
  std::set<std::string> announced_;
  /// Set while a first environment is being made: whether its directory was there before.
  std::optional<bool> had_prefix_;
};

}  // namespace envctl::sync
