#include "ops/listing.hpp"

#include "providers/python_indexes.hpp"
#include "resolve/index_query.hpp"
#include "sync/assemble.hpp"

namespace envctl::ops {
namespace {

// A package that the index lacks, such as a torch of the CPU, must not hide the others.
void ask_for_newest(IndexQuery query, const build::Context& context,
                    std::map<std::string, Version>& newest) {
  if (const auto answer = providers::ask_indexes(query, context)) {
    for (const Record& each : answer->found) newest[each.name] = each.version;
    return;
  }
  const std::vector<Requirement> all = query.requirements;
  if (all.size() == 1) return;
  const auto middle = all.begin() + std::ssize(all) / 2;
  for (const auto& [first, last] : {std::pair{all.begin(), middle}, {middle, all.end()}}) {
    query.requirements.assign(first, last);
    ask_for_newest(query, context, newest);
  }
}

std::vector<const Record*> needs_of(const Record& record, const Lock& lock) {
  std::vector<const Record*> needs;
  for (const Dependency& each : record.depends) {
    const Record* other = lock.supplier_of(each.requirement.name);
    const bool is_implied =
        each.requirement.name.ends_with("python") && other == lock.provider_of("python");
    if (other != nullptr && other != &record && !other->build_only && !is_implied &&
        !contains(needs, other))
      needs.push_back(other);
  }
  std::ranges::sort(needs, {}, &Record::name);
  return needs;
}

}  // namespace

std::map<std::string, Version> later_releases(const sync::Workspace& workspace, const Lock& lock) {
  Reporter quiet;
  const sync::Workspace asking = workspace.for_lock(lock).with_reporter(quiet);
  const Manifest& manifest = workspace.manifest_of(lock);
  IndexQuery query{.python = lock.interpreter().python,
                   .arch = lock.arch(),
                   .glibc = resolve::usable_glibc({.target = lock.target}, manifest),
                   .wheels_only = {":all:"},
                   .indexes = asking.fetch_options().indexes,
                   .with_dependencies = false};
  std::map<std::string, Version> newest, later;
  for (const Record& record : lock.packages) {
    if (record.build_only ||
        (record.source() != Source::pypi && record.source() != Source::conda_forge))
      continue;
    if (record.source() == Source::pypi && manifest.is_on_indexes(record.name) &&
        !manifest.is_from_site(record))
      query.requirements.push_back({record.name});
    for (const Record* each : manifest.offering(record.key())) {
      if (each->key() == record.key())
        later[record.key()] = std::max(later[record.key()], each->version);
    }
  }
  if (!query.requirements.empty()) ask_for_newest(query, sync::build_context(asking), newest);
  for (const auto& [name, version] : newest) later[name] = std::max(later[name], version);
  std::erase_if(later, [&](const auto& each) {
    const Record* locked = lock.provider_of(each.first);
    return locked == nullptr || each.second.without_local() <= locked->version.without_local();
  });
  return later;
}

std::vector<Branch> dependency_tree(const Lock& lock, std::vector<const Record*> roots) {
  std::map<const Record*, std::vector<const Record*>> needs;
  std::set<const Record*> needed, shown;
  for (const Record& each : lock.packages) {
    if (each.build_only) continue;
    needs[&each] = needs_of(each, lock);
    needed.insert(needs[&each].begin(), needs[&each].end());
  }
  if (roots.empty()) {
    for (const Requirement& each : lock.request.requirements())
      needed.erase(lock.supplier_of(each.name));
    for (const auto& [record, others] : needs) {
      if (!needed.contains(record)) roots.push_back(record);
    }
  }
  std::vector<Branch> tree, waiting;
  for (auto root = roots.rbegin(); root != roots.rend(); ++root) waiting.push_back({*root, 0});
  while (!waiting.empty()) {
    Branch& branch = tree.emplace_back(waiting.back());
    waiting.pop_back();
    const std::vector<const Record*>& below = needs[branch.record];
    branch.is_repeated = !shown.insert(branch.record).second && !below.empty();
    for (auto each = below.rbegin(); each != below.rend() && !branch.is_repeated; ++each)
      waiting.push_back({*each, branch.depth + 1});
  }
  return tree;
}

}  // namespace envctl::ops
