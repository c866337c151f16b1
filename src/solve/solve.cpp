#include "solve/solve.hpp"

#include "solve/attempt.hpp"
#include "solve/explain.hpp"
#include "solve/remedy.hpp"

namespace envctl::solve {

std::string identity_of(const Record& record) {
  return fmt::format("{} {} {} {}", source_name(record.source), record.label(), record.build,
                     record.file);
}

Solution solve(const Manifest& manifest, const Request& request) {
  std::optional<Solution> solution = attempt(manifest, request);
  if (!solution) throw conflict_error(manifest, request, explain(make_problem(manifest, request)));
  if (request.profile == nullptr) return *std::move(solution);

  Strings notices;
  if (!request.profile->notice.empty()) notices.push_back(request.profile->notice);
  Profile granted = *request.profile;
  Request wishful = request;
  wishful.profile = &granted;
  for (const auto& [wanted, otherwise] : request.profile->wishes) {
    granted.depends.push_back({wanted, ""});
    if (auto better = attempt(manifest, wishful)) {
      solution = std::move(better);
      continue;
    }
    notices.push_back(fmt::format("Leaving out {}, because\n  {}\n{}", wanted.name,
                                  fmt::join(explain(make_problem(manifest, wishful)).lines, "\n  "),
                                  otherwise));
    granted.depends.pop_back();
  }
  solution->notices = std::move(notices);
  return *std::move(solution);
}

}  // namespace envctl::solve
