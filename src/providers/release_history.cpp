#include "providers/release_history.hpp"

#include "build/git.hpp"
#include "fetch/fetch.hpp"
#include "manifest/import_facts.hpp"
#include "resolve/index_query.hpp"

namespace envctl::providers {

IndexHistory::IndexHistory(const Lock& lock, const Manifest& manifest, build::Context context)
    : context_(std::move(context)),
      job_{
          .python = lock.interpreter().python,
          .arch = lock.arch(),
          .glibc = resolve::usable_glibc({.target = lock.target, .extra = lock.packages}, manifest),
          .wheels_only = {":all:"},
          .with_dependencies = false} {}

std::optional<std::vector<clients::IndexRelease>> IndexHistory::ask(IndexQuery job) {
  if (context_.fetch.offline) return std::nullopt;
  job.indexes = fetch::usable_indexes(context_.fetch.indexes, context_.fetch.project);
  const TempFolder scratch = context_.store.scratch();
  auto answer = clients::Uv(context_.store.cache_folder("uv"), scratch.path()).resolve(job);
  return answer ? std::optional(std::move(*answer)) : std::nullopt;
}

// One release that no index has would spoil the answer for all, so a list that fails is halved.
std::vector<clients::IndexRelease> IndexHistory::find(const std::vector<Capability>& releases) {
  IndexQuery job = job_;
  job.wheels_only.clear();
  for (const auto& [name, version] : releases)
    job.requirements.push_back({.name = name, .versions = Specifier::parse("==" + version.str())});
  if (auto answer = ask(job)) return *std::move(answer);
  if (releases.size() < 2) return {};
  const auto middle = releases.begin() + std::ssize(releases) / 2;
  std::vector<clients::IndexRelease> found = find({releases.begin(), middle});
  std::ranges::move(find({middle, releases.end()}), std::back_inserter(found));
  return found;
}

StringMap IndexHistory::days_of(const std::vector<Capability>& releases) {
  StringMap days;
  for (const clients::IndexRelease& release : find(releases)) {
    // A file in a directory gets no entry, and one on an index with no dates an empty one.
    // A wheel for a new Python may follow its release by years.
    const auto first = std::ranges::min_element(release.files, {}, &clients::IndexFile::published);
    if (first != release.files.end() && first->path.empty()) days[release.name] = first->published;
  }
  return days;
}

std::optional<Version> IndexHistory::version_for(IndexQuery job, const Requirement& range) {
  const auto [known, is_new] =
      versions_.try_emplace(fmt::format("{} {} {} {} {}", range.str(), job.exclude_newer,
                                        job.prefers_oldest, job.python.str(), job.wheels_only));
  if (!is_new) return known->second;
  job.requirements = {range};
  if (const auto answer = ask(job); answer && !answer->empty())
    known->second = answer->front().version;
  return known->second;
}

std::optional<Version> IndexHistory::newest(const Requirement& range, const std::string& day) {
  IndexQuery job = job_;
  job.exclude_newer = day;
  return version_for(std::move(job), range);
}

std::optional<Version> IndexHistory::newest_of_any_kind(const Requirement& range,
                                                        const std::string& day) {
  IndexQuery job = job_;
  job.exclude_newer = day;
  // Of the Pythons that had been out for a year by then, the newest.
  job.python = Version::parse("3.8.99");
  for (const auto& [series, published] : import_facts().python_published) {
    if (day_number(published) + 365 <= day_number(day))
      job.python = std::max(job.python, Version::parse(series + ".99"));
  }
  job.python = std::min(job.python, job_.python);
  job.wheels_only.clear();
  return version_for(std::move(job), range);
}

Strings IndexHistory::days_of_code() {
  return build::days_of_code(context_.fetch.project);
}

std::optional<Version> IndexHistory::oldest(const Requirement& range) {
  IndexQuery job = job_;
  job.prefers_oldest = true;
  return version_for(std::move(job), range);
}

}  // namespace envctl::providers
