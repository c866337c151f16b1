#include "providers/live.hpp"

#include "base/hash.hpp"
#include "catalog/measure.hpp"
#include "clients/conda_solve.hpp"
#include "manifest/record_file.hpp"
#include "providers/direct_references.hpp"
#include "providers/python_indexes.hpp"
#include "providers/recipe_inference.hpp"
#include "store/acquire.hpp"

namespace envctl::providers {
namespace {

std::optional<Record> read_measured(const Path& file) {
  try {
    if (is_file(file)) return read_record(Toml::read(file).at("package").items().front());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is measured again
  }
  return std::nullopt;
}

}  // namespace

Answer<resolve::IndexAnswer> LiveProviders::resolve_on_indexes(const IndexQuery& query) {
  auto answer = ask_indexes(query, context_());
  if (answer || !answer.conflict().is_final()) return answer;
  Error& refusal = answer.conflict().refusal;
  if (const auto near = manifest_.likely_meant(refusal.subject()))
    std::move(refusal).hint("did you mean `{}`?", *near);
  return answer;
}

std::map<std::string, std::set<std::string>> LiveProviders::pythons_with_wheels(
    const std::vector<Capability>& releases, const IndexQuery& query) {
  return wheels_by_python(releases, query, manifest_.names.pythons, context_());
}

Answer<std::vector<Record>> LiveProviders::resolve_on_conda(const resolve::CondaQuery& query) {
  const build::Context context = context_();
  const Step step(
      context.reporter,
      "Asking conda-forge for " + query.requirements.front().name.substr(kCondaPrefix.size()), 0);
  const clients::CondaPlatform platform{manifest_.arch(), query.cuda ? query.cuda->str() : "",
                                        query.glibc.leading(2)};
  // The client has no ranges that hold only if a package is there, so a broken one is asked for.
  for (std::vector<Requirement> wanted = query.requirements;;) {
    // Each round of a repair asks again, and the client takes seconds.
    static std::map<std::string, Answer<std::vector<Record>>> answers;
    const std::string key = fmt::format("{} {} {} {}", to_strings(wanted), platform.arch,
                                        *platform.cuda, *platform.glibc);
    if (!answers.contains(key))
      answers.emplace(key,
                      clients::solve_on_conda(wanted, platform, context.store.scratch().path()));
    const auto& answer = answers.at(key);
    if (!answer) return answer;
    const std::vector<Record>& records = *answer;
    const auto is_broken = [&](const Requirement& limit) {
      const auto found = std::ranges::find(records, limit.name, &Record::key);
      return found != records.end() && !found->satisfies(limit) &&
             !contains(wanted, limit.str(), &Requirement::str);
    };
    const auto broken = std::ranges::find_if(query.constraints, is_broken);
    if (broken == query.constraints.end()) return answer;
    wanted.push_back(*broken);
  }
}

void LiveProviders::measure(std::vector<Record>& records) {
  const build::Context context = context_();
  // What is measured adds to what the index said, so that is part of the key.
  const auto file_of = [&](const Record& record) {
    return context.store.cache_folder("measured") /
           (sha256(format_record_file({record})) + ".toml");
  };
  std::vector<Record> unknown;
  std::vector<Record*> places;
  for (Record& record : records) {
    if (auto measured = read_measured(file_of(record))) {
      measured->extras = std::move(record.extras);
      record = *std::move(measured);
    } else {
      unknown.push_back(record);
      places.push_back(&record);
    }
  }
  const auto entries = store::acquire(context.store, unknown, context.fetch, context.reporter);
  for (size_t i = 0; i < unknown.size(); ++i) {
    Record& record = *places[i];
    catalog::measure_entry(record, manifest_, entries[i]);
    // conda-forge's own metadata keeps its libraries apart, and says which glibc they need.
    if (record.source() == Source::conda_forge && !manifest_.guards(record)) {
      record.sonames.clear();
      record.gpu_code.clear();
      std::erase_if(record.depends, [](const Dependency& each) { return !each.reason.empty(); });
    }
    replace_file(file_of(unknown[i]), format_record_file({record}));
  }
}

Record LiveProviders::direct_reference(const Requirement& wanted, bool editable) {
  const auto known = references_.find(wanted.str());
  if (known != references_.end()) return known->second;
  return references_[wanted.str()] = record_of_reference(wanted, editable, manifest_, context_());
}

bool LiveProviders::is_unchanged(const Record& locked) {
  return source_drift(locked, options_).empty();
}

bool LiveProviders::infer_recipe(Record& source, resolve::Inference& state, const Lock& lock) {
  return RecipeInferrer(manifest_, use_conda_, context_()).advance(source, state, lock);
}

}  // namespace envctl::providers
