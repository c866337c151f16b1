// The one loop, for one Python: ask the providers for what is missing, let libsolv check the whole,
// and where that fails, ask again within a further limit.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "resolve/branches.hpp"
#include "resolve/found_records.hpp"
#include "resolve/index_query.hpp"

namespace envctl::resolve {

/// By name, releases that are not made for a Python, each with the Pythons that it is made for.
using Misfits = std::map<std::string, std::set<std::string>>;

class Search {
 public:
  /// `goal` allows one series of Python. With `uses_kept`, it is the previous lock's.
  Search(const Input& input, const Kept& kept, solve::Goal goal, bool uses_kept,
         Providers& providers);

  /// Takes a first look, which measures no wheel and reads no sdist.
  Answer<Misfits> start();
  /// Takes older releases that have wheels, rather than build these, if that can be done.
  void prefer_wheels(const Misfits& misfits);
  Answer<solve::Solution> finish();

 private:
  /// What one branch of the search has learned.
  struct State {
    std::vector<Dependency> limits;
    /// What showed only once packages were chosen, such as an sdist's build requirements.
    std::vector<Requirement> needs;
    /// The names whose known releases are checked against the target before an index is asked.
    std::set<std::string> filtered;
    /// The index's answer. Before it is asked, what the previous lock had.
    std::vector<Record> chosen;
    bool has_asked = false;

    std::vector<Requirement> conda_needs;
    std::vector<Record> conda;
    /// conda-forge's name for each Python distribution that it provides.
    StringMap conda_names;
    /// The extensions that conda-forge was asked for, and the needs that bring those that it has.
    std::set<std::string> sought;
    std::vector<Dependency> conda_builds;
  };
  using Outcome = std::optional<solve::Solution>;

  solve::Goal outline_goal(const State& state) const;
  solve::Goal whole_goal(const State& state) const;
  bool place(const std::vector<Requirement>& needs);
  /// These two tell whether they learned something.
  Answer<bool> ask_conda(State& state, const solve::Solution& solution);
  Answer<bool> learn_from(State& state, const solve::Solution& solution);
  void take_conda_answer(State& state, std::vector<Record> answer);
  Answer<solve::Solution> outline(State& state);
  /// Empty if libsolv finds none; a conflict is a provider's.
  Answer<Outcome> solve_whole(State& state);
  std::optional<Conflict> put_question(State& state, bool for_target);
  void note(Conflict conflict);
  void take_answer(State& state, const Question& question, IndexAnswer answer);
  bool ask_index(State& state, bool for_target = true);
  void explain_first_failure();

  const Record* host_of_unsought(const State& state) const;
  Outcome explore(State state);
  Outcome ask_and_explore(State state);
  Outcome try_branches(const State& state, const solve::Explanation& conflict);
  Outcome try_older_cpu_build(State state);
  Outcome try_conda_builds(const State& state, const Record& host);

  const Input& input_;
  const Manifest& manifest_;
  const Kept& kept_;
  solve::Goal goal_;
  bool uses_kept_;
  Providers& providers_;
  FoundRecords found_;
  State start_;
  Outcome solution_;
  IndexQuery last_query_;
  Strings wheels_only_;
  Misfits misfits_;
  /// The first, which is the nearest to what the user asked for.
  std::optional<Conflict> failure_;
  int questions_ = 0;
};

}  // namespace envctl::resolve
