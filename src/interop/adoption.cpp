#include "interop/adoption.hpp"

#include <ranges>
#include <set>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/url.hpp"
#include "check/conda_records.hpp"
#include "host/python.hpp"
#include "interop/package_lists.hpp"
#include "spec/marker.hpp"

namespace envctl {
namespace {

host::Python examine(const Path& given) {
  const Path program = is_folder(given) ? given / "bin/python" : given;
  if (is_folder(given) && !is_folder(given / "lib")) {
    throw Error("`{}` is no Python environment", given)
        .hint("name the `bin/python` of a venv or a conda environment");
  }
  try {
    return host::probe_base(program);
  } catch (const Error&) {
    // Its interpreter may be gone, as after a site's upgrade.
    auto python = host::read_python(absolute_path(program).parent_path().parent_path());
    if (!python) throw;
    return *std::move(python);
  }
}

Strings needs_of(const host::Distribution& distribution, const Version& python) {
  Strings names;
  for (const std::string& text : distribution.requirements) {
    try {
      const Requirement wanted = Requirement::parse(text);
      if (marker_holds(wanted.marker, {python, kHostArch})) names.push_back(wanted.name);
    } catch (const Error&) {
      continue;  // The package then only looks as if it were asked for.
    }
  }
  return names;
}

// PEP 610 says where a package came from, if not from an index.
void name_its_place(const host::Distribution& distribution, PackageList::Item& item) {
  const Json origin =
      Json::parse(is_folder(distribution.metadata)
                      ? read_file_if_exists(distribution.metadata / "direct_url.json").value_or("")
                      : "",
                  nullptr, false);
  // `setup.py develop` leaves the metadata in the source directory.
  const Path above = distribution.metadata.parent_path();
  std::string place =
      is_file(above / "setup.py") && !above.native().ends_with("-packages") ? above.native() : "";
  item.editable = !place.empty();
  const std::string url = origin.is_object() ? origin.value("url", "") : "";
  if (origin.contains("vcs_info")) {
    place = git_url(url, origin["vcs_info"].value("commit_id", "HEAD"),
                    origin.value("subdirectory", ""));
  } else if (url.starts_with("file://") && fs::exists(percent_decode(url.substr(7)))) {
    place = percent_decode(url.substr(7));
    item.editable = origin.contains("dir_info") && origin["dir_info"].value("editable", false);
  } else if (url.starts_with("http")) {
    place = url;
  } else if (!url.empty() && distribution.read_installer() != "conda") {
    // An index's package of that name may be a stranger's.
    throw Error("it was installed from `{}`, which {}", without_credentials(url),
                url.starts_with("file://") ? "is gone" : "envctl cannot fetch");
  }
  if (!place.empty()) item.text = fmt::format("{} @ {}", distribution.name, place);
}

// From "lib/python3.11/site-packages/torch-2.1.0.dist-info/METADATA".
Strings distributions_in(const check::CondaRecord& record) {
  Strings names;
  for (const std::string& path : record.strings("files")) {
    const std::string_view top = split_once(split_once(path, "site-packages/").second, "/").first;
    if (top.ends_with(".dist-info") || top.ends_with(".egg-info"))
      names.push_back(normalize_name(split_once(top.substr(0, top.rfind('.')), "-").first));
  }
  return names;
}

}  // namespace

Adoption::Adoption(const ListContext& context, const Path& python) : context_(context) {
  const host::Python found = examine(python);
  prefix_ = found.prefix;
  python_ = found.version;
  std::vector<Path> folders = found.sites;
  for (const Path& each : found.path) {
    if (is_file(each / "setup.py")) folders.push_back(each);
  }
  for (const Path& folder : folders) {
    for (host::Distribution& each : host::read_distributions(folder))
      installed_.try_emplace(each.name, each);
  }
}

bool Adoption::is_an_installer(const std::string& name) const {
  return glob_match_any(context_.manifest.names.installers, name);
}

bool Adoption::is_chosen_again(const std::string& name) const {
  const auto names = std::views::keys(installed_);
  return is_an_installer(name) ||
         context_.manifest.names.is_brought(name, {names.begin(), names.end()});
}

// Those that nothing else needs, and those that pip was asked for by name.
Strings Adoption::roots() const {
  std::set<std::string> needed, reached;
  for (const auto& [name, each] : installed_) {
    for (std::string& need : is_an_installer(name) ? Strings() : needs_of(each, python_))
      needed.insert(std::move(need));
  }
  const std::function<void(const std::string&)> reach = [&](const std::string& name) {
    if (!installed_.contains(name) || !reached.insert(name).second) return;
    std::ranges::for_each(needs_of(installed_.at(name), python_), reach);
  };
  Strings names;
  // The second pass finds packages that only need each other.
  for (const bool is_first : {true, false}) {
    for (const auto& [name, each] : installed_) {
      const bool was_asked_for =
          each.read_installer() == "pip" && is_file(each.metadata / "REQUESTED");
      const bool is_placed =
          each.read_installer() != "conda" && is_file(each.metadata / "direct_url.json");
      const bool is_root =
          is_first ? !needed.contains(name) || was_asked_for || is_placed : !reached.contains(name);
      if (!is_root || is_chosen_again(name)) continue;
      names.push_back(name);
      reach(name);
    }
  }
  return names;
}

// Adds the programs and libraries that nothing else needs. Returns conda's name for each Python
// distribution that it installed.
StringMap Adoption::add_conda_packages(PackageList& list) const {
  const auto records = check::read_conda_records(prefix_);
  std::set<std::string> needed{"python", "pip"};
  StringMap conda_names;
  for (const check::CondaRecord& record : records) {
    for (const std::string& spec : record.strings("depends"))
      needed.emplace(split_once(spec, " ").first);
  }
  std::string text = "dependencies:\n";
  for (const check::CondaRecord& record : records) {
    const std::string& name = record.name;
    const Strings distributions = distributions_in(record);
    for (const std::string& each : distributions) conda_names[each] = name;
    if (contains(distributions, "torch") &&
        contains(fmt::to_string(fmt::join(record.strings("build"), "")), "cpu")) {
      list.flavour = "cpu";
    }
    if (distributions.empty() && !needed.contains(name))
      text += fmt::format("- {}\n", Json(name + "==" + record.version).dump());
  }
  const size_t first = list.items.size();
  read_conda_environment(
      prefix_ / "conda-meta", [&](const Path&) { return text; }, context_.manifest,
      context_.can_ask_conda, list);
  for (PackageList::Item& item : std::span(list.items).subspan(first)) {
    item.is_optional = true;
  }
  std::ranges::move(std::exchange(list.losses, {}), std::back_inserter(list.remarks));
  return conda_names;
}

void Adoption::add_to(PackageList& list) const {
  if (contains(context_.manifest.names.pythons, python_.leading(2))) {
    list.preferences.push_back({"python", python_});
  }
  const StringMap conda_names = add_conda_packages(list);
  for (const auto& [name, each] : installed_) {
    const auto version = Version::try_parse(each.version);
    if (!version || is_chosen_again(name)) continue;
    list.preferences.push_back({name, version->without_local()});
    if (version->local().starts_with("cpu") && name == "torch") list.flavour = "cpu";
  }
  for (const std::string& name : roots()) {
    PackageList::Item item{.text = name, .is_optional = true};
    try {
      name_its_place(installed_.at(name), item);
    } catch (const Error& error) {
      list.remarks.push_back(fmt::format(
          "`{}` is left out: {}; use `envctl add PATH` for a copy of it", name, error.what()));
      list.constraints.push_back({name + "<0"});  // Or what needs it would bring an index's.
      continue;
    }
    if (conda_names.contains(name) && context_.can_ask_conda)
      item.fallback = std::string(kCondaPrefix) + conda_names.at(name);
    list.items.push_back(std::move(item));
  }
}

void Adoption::report(const Lock& lock) const {
  Strings changed, lost;
  size_t kept = 0;
  const Version python = *lock.version_of("python");
  if (python.leading(2) != python_.leading(2))
    changed.push_back(fmt::format("python {} -> {}", python_.str(), python.str()));
  for (const auto& [name, each] : installed_) {
    if (is_chosen_again(name)) continue;
    const auto was = Version::try_parse(each.version);
    const auto is = lock.version_of(name);
    if (!is) {
      if (lock.supplier_of(name) == nullptr) lost.push_back(each.label());
    } else if (was && was->without_local() == is->without_local()) {
      ++kept;
    } else {
      changed.push_back(fmt::format("{} -> {}", each.label(), is->str()));
    }
  }
  Reporter& reporter = context_.reporter;
  reporter.note(
      fmt::format("Kept {} of {} at the same version", counted(kept, "package"), prefix_));
  if (!changed.empty()) reporter.note(fmt::format("Changed: {}", fmt::join(changed, ", ")));
  if (!lost.empty()) reporter.note(fmt::format("Not carried over: {}", fmt::join(lost, ", ")));
}

}  // namespace envctl
