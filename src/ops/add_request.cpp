#include "ops/add_request.hpp"

#include "fetch/pip_settings.hpp"
#include "model/marker.hpp"
#include "model/project.hpp"
#include "ops/assemble.hpp"
#include "ops/build_flavours.hpp"
#include "providers/direct_references.hpp"

namespace envctl::ops {
namespace {

// The item as if it had been typed in the current folder.
std::string as_typed(const PackageList::Item& item) {
  const std::string& text = item.text;
  const bool is_path =
      !contains(text, "://") && !contains(text, "@") && (item.editable || text.starts_with('.'));
  if (!is_path || text.starts_with('/') || text.starts_with('~')) return text;
  return ((item.folder.empty() ? Path(".") : item.folder.lexically_relative(fs::current_path())) /
          text)
      .native();
}

Specifier both(const Specifier& one, const Specifier& other) {
  return one.str() == other.str() ? one : Specifier::parse(one.str() + "," + other.str());
}

void merge_extras(Requirement& to, const Requirement& from) {
  for (const std::string& extra : from.extras) {
    if (!contains(to.extras, extra)) to.extras.push_back(extra);
  }
}

bool same_slot(const Requirement& one, const Requirement& other) {
  return one.name == other.name && one.marker == other.marker;
}

auto is_named(const std::string& name) {
  return [name](const std::string& spec) { return Requirement::parse(spec).name == name; };
}

void set_editable(TomlEditor& editor, const Project& project, const std::string& name,
                  bool editable) {
  if (editable == contains(project.editable, name)) return;
  if (editable) {
    editor.append_items("editable", {name});
  } else {
    editor.remove_items("editable", is_named(name));
  }
}

// A bare name adds nothing to what the project says already, and so takes nothing away.
void restate(TomlEditor& editor, const Requirement& old, const Requirement& wanted) {
  Requirement next = wanted.versions.empty() && wanted.url.empty() ? old : wanted;
  next.extras = old.extras;
  merge_extras(next, wanted);
  if (next.str() == old.str()) return;
  editor.put_item("packages", next.str(), [&](const std::string& other) {
    return same_slot(Requirement::parse(other), next);
  });
}

std::string place_in_project(const Workspace& workspace, const std::string& name) {
  try {
    const Toml file = Toml::read(workspace.project_file());
    const std::string& environment = workspace.environment();
    for (const Toml* table :
         {environment.empty() ? &file : &file.at("environments").at(environment), &file}) {
      if (normalize_name(table->text("profile")) == name) return table->at("profile").place();
      for (const Toml& item : table->items("packages")) {
        if (item.as<Requirement>().name == name) return item.place();
      }
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): an absent or broken file has no places
  }
  return "";
}

bool names_a_place(std::string_view text) {
  const std::string_view head = text.substr(0, text.find_first_of("@;"));
  return text.starts_with("git+") || head.starts_with('.') || contains(head, "/") ||
         (is_file(std::string(text)) &&
          glob_match_any(Strings{"*.whl", "*.tar.*", "*.tgz", "*.zip"}, text));
}

// What a user typed for a package, as a requirement with a name: a SPEC, or a directory, a wheel,
// an sdist or a git URL, each perhaps with `[extras]`. A path is taken from the current directory
// and becomes the project's.
Requirement name_package(const Workspace& workspace, const std::string& typed) {
  const size_t bracket = typed.ends_with(']') ? typed.rfind('[') : std::string::npos;
  const std::string place = typed.substr(0, bracket);
  const auto from_project = [&](const std::string& url) {
    return contains(url, "://") ? url : workspace.portable_path(url);
  };
  if (!names_a_place(place)) {
    Requirement wanted = Requirement::parse(typed);
    if (!wanted.url.empty()) wanted.url = from_project(wanted.url);
    return wanted;
  }
  const std::string url = from_project(place);
  return Requirement::parse(fmt::format("{}{} @ {}",
                                        providers::name_at(url, build_context(workspace)),
                                        typed.substr(place.size()), url));
}

}  // namespace

AddRequest::AddRequest(const Workspace& workspace, const Strings& typed, const Strings& editable,
                       PackageList list)
    : workspace_(workspace), preferences_(std::move(list.preferences)) {
  const bool is_offline = workspace.fetch_options().offline;
  for (const std::string& text : typed) {
    if (glob_match_any(Strings{"**.txt", "**.yml", "**.yaml", "**.toml", "**.lock"}, text) &&
        is_file(text)) {
      throw Error("`{}` is a list of packages", text).hint("write `-r {}`", text).usage();
    }
    list.items.push_back({.text = text});
  }
  for (const std::string& text : editable) list.items.push_back({.text = text, .editable = true});
  for (const std::string& remark : list.remarks) workspace.reporter().warn(remark);

  for (const PackageList::Item& item : list.items) {
    try {
      item.place.empty() ? take(item) : with_context(item.place, [&] { take(item); });
    } catch (const Error& error) {
      if (!item.is_optional) throw;
      workspace.reporter().warn(fmt::format("`{}` is left out: {}", item.text, error.what()));
    }
  }
  for (const PackageList::Item& listed : list.overrides) {
    const Requirement range =
        with_context(listed.place, [&] { return Requirement::parse(listed.text); });
    overrides_.push_back({.name = range.name, .versions = range.versions, .marker = range.marker});
  }
  for (const PackageList::Item& listed : list.constraints) {
    const Requirement limit =
        with_context(listed.place, [&] { return Requirement::parse(listed.text); });
    const auto item = std::ranges::find_if(
        items_, [&](const Item& each) { return same_slot(each.requirement, limit); });
    if (item != items_.end()) {
      item->requirement.versions = both(item->requirement.versions, limit.versions);
    } else if (!limit.versions.empty()) {
      constraints_.push_back(
          {.name = limit.name, .versions = limit.versions, .marker = limit.marker});
    }
  }
  flavour_ = list.flavour;
  for (Index& index : list.indexes) {
    if (is_offline) {
      workspace.reporter().warn(
          fmt::format("offline, the index `{}` is left out", without_credentials(index.url)));
      continue;
    }
    if (!contains(index.url, "://")) index.url = workspace.portable_path(index.url);
    if (!contains(index.url, "${") && index.url != without_credentials(index.url)) {
      workspace.lend_credentials(std::exchange(index.url, without_credentials(index.url)));
      workspace.reporter().warn(
          fmt::format("the credentials of `{}` are used once and not saved; for later commands, "
                      "put them in `~/.netrc`",
                      index.url));
    }
    indexes_.push_back(std::move(index));
  }
}

void AddRequest::take(const PackageList::Item& listed) {
  Item item{name_package(workspace_, as_typed(listed)), listed};
  Requirement& wanted = item.requirement;
  flavour_of(wanted);
  if (listed.editable && wanted.url.empty()) throw Error("`{}` is not a directory", listed.text);
  const auto warn = [&](std::string_view text) {
    workspace_.reporter().warn(fmt::format("{} {}", wanted.name, text));
  };
  // `pip freeze` in a conda environment names the directories in which conda built its packages.
  if (!listed.place.empty() && wanted.url.starts_with("file:///") &&
      !fs::exists(std::string(split_once(wanted.url.substr(7), "#").first))) {
    warn(fmt::format("is taken by its name, since `{}` does not exist", wanted.url));
    wanted.url.clear();
  }
  if (listed.editable && wanted.url.starts_with("git+")) {
    warn("is installed at its commit; to edit it, clone it and use `envctl add -e DIR`");
    item.listed.editable = false;
  }
  merge(std::move(item));
}

void AddRequest::merge(Item item) {
  const auto earlier = std::ranges::find_if(
      items_, [&](const Item& each) { return same_slot(each.requirement, item.requirement); });
  if (earlier == items_.end()) {
    items_.push_back(std::move(item));
    return;
  }
  if (!item.requirement.url.empty()) std::swap(*earlier, item);
  Requirement& wanted = earlier->requirement;
  merge_extras(wanted, item.requirement);
  wanted.versions = both(wanted.versions, item.requirement.versions);
  if (earlier->listed.hashes.empty()) earlier->listed.hashes = item.listed.hashes;
}

void AddRequest::apply(TomlEditor& editor) const {
  for (const Requirement& range : overrides_)
    editor.put_item("overrides", range.str(), [&](const std::string& old) {
      return same_slot(Requirement::parse(old), range);
    });
  if (items_.empty() && constraints_.empty() && indexes_.empty() && flavour_.empty()) return;
  const Project project = workspace_.parse(editor.text());
  std::vector<Requirement> packages;
  std::ranges::transform(items_, std::back_inserter(packages), &Item::requirement);
  const Indexes indexes = add_indexes(editor, project, indexes_, packages);
  replace_flavours(editor, project, indexes, flavour_, packages);
  Strings added;
  for (const Requirement& wanted : packages) {
    const auto old = std::ranges::find_if(
        project.packages, [&](const Requirement& each) { return same_slot(each, wanted); });
    if (old == project.packages.end()) {
      added.push_back(wanted.str());
    } else {
      restate(editor, *old, wanted);
    }
  }
  editor.append_items("packages", std::move(added));
  for (const auto& [wanted, listed] : items_) {
    if (!wanted.versions.empty() || !wanted.url.empty())
      set_editable(editor, project, wanted.name, listed.editable);
  }
  if (constraints_.empty()) return;
  editor.remove_items("constraints", [&](const std::string& old) {
    return contains(constraints_, Requirement::parse(old).name, &Requirement::name);
  });
  editor.append_items("constraints", to_strings(constraints_));
}

void AddRequest::check(const Lock& lock) const {
  const Interpreter python = lock.interpreter();
  Strings unhashed;
  for (const auto& [wanted, listed] : items_) {
    const Record* record = listed.hashes.empty() || !marker_holds(wanted.marker, python)
                               ? nullptr
                               : lock.provider_of(wanted.name);
    if (record == nullptr || contains(listed.hashes, record->sha256)) continue;
    const bool is_relabelled = !flavour_of(wanted).empty() && record->version.local().empty();
    if (!is_relabelled && (record->source == Source::pypi || record->source == Source::path)) {
      throw Error("{}: `{}` has the SHA-256 {}, which is not among those listed", listed.place,
                  record->file, record->sha256)
          .hint("if you trust that file, add its hash there");
    }
    unhashed.push_back(wanted.name);
  }
  if (unhashed.empty()) return;
  workspace_.reporter().warn(
      fmt::format("the listed hashes do not apply to {}, which envctl takes from another source; "
                  "the lock has its own",
                  fmt::join(unhashed, ", ")));
}

// A private index stays: without it, a stranger's package of the same name might be taken.
bool AddRequest::relax_indexes(const Error& error) {
  const bool is_missing = error.kind() == Error::Kind::not_found &&
                          contains(StackNames::builtin().family, error.subject());
  if (error.kind() != Error::Kind::unreachable && !is_missing) return false;
  const bool has_public_index = !fetch::PipSettings::of_site().is_on("no-index");
  return std::erase_if(indexes_, [&](const Index& index) {
           const bool is_private = index.kind != Index::Kind::find_links || !index.packages.empty();
           if (has_public_index && !is_flavour(index.name) && is_private) return false;
           workspace_.reporter().warn(
               fmt::format("an index cannot be reached or lacks a package, so `{}` is left out",
                           without_credentials(index.url)));
           return true;
         }) > 0;
}

// An environment.yml may name builds and packages of other channels.
bool AddRequest::relax_conda(const Error& error) {
  constexpr int kTriesForEachPin = 3;
  const auto is_listed = [](const Item& each) {
    return each.requirement.is_conda() && !each.listed.place.empty();
  };
  const auto culprit = std::ranges::find(items_, error.subject(),
                                         [](const Item& each) { return each.requirement.name; });
  if (error.kind() != Error::Kind::conflict || culprit == items_.end() || !is_listed(*culprit))
    return false;
  if (culprit->requirement.versions.empty()) {
    workspace_.reporter().warn(
        fmt::format("{}: `{}` is left out, because conda-forge has no build of it that fits",
                    culprit->listed.place, culprit->requirement.name));
    items_.erase(culprit);
    return true;
  }
  Strings loosened;
  ++conda_failures_;
  for (Item& item : items_) {
    const bool is_due =
        &item == &*culprit || (conda_failures_ > kTriesForEachPin && is_listed(item));
    if (!is_due || item.requirement.versions.empty()) continue;
    loosened.push_back(item.requirement.str());
    item.requirement.versions = {};
  }
  workspace_.reporter().warn(
      fmt::format("conda-forge cannot give `{}` beside the rest, so any version is taken",
                  fmt::join(loosened, "`, `")));
  return true;
}

// By halving: the optional items before it can be solved together, and with it they cannot.
std::string AddRequest::first_unsolvable(const std::function<bool()>& solves) {
  std::ranges::stable_partition(items_, [](const Item& each) { return !each.listed.is_optional; });
  const std::vector<Item> all = items_;
  const auto solves_with = [&](size_t count) {
    items_.assign(all.begin(), all.begin() + static_cast<ptrdiff_t>(count));
    const bool result = solves();
    items_ = all;
    return result;
  };
  size_t good =
      std::ranges::count(all, false, [](const Item& each) { return each.listed.is_optional; });
  size_t bad = all.size();
  if (good == bad || !solves_with(good)) return "";
  while (bad - good > 1) {
    const size_t middle = (good + bad) / 2;
    (solves_with(middle) ? good : bad) = middle;
  }
  return all[good].requirement.name;
}

bool AddRequest::relax_optional(const Error& error, const std::function<bool()>& solves) {
  using enum Error::Kind;
  if (error.kind() != conflict && error.kind() != not_found && error.kind() != broken) return false;
  const auto find = [&](const std::string& name) {
    return std::ranges::find_if(items_, [&](const Item& each) {
      return each.listed.is_optional && each.requirement.name == name;
    });
  };
  std::string name = error.subject();
  const bool has_optional =
      contains(items_, true, [](const Item& each) { return each.listed.is_optional; });
  // Its newest release may work.
  if (has_optional && error.kind() == broken &&
      std::erase_if(preferences_, [&](const Preference& each) { return each.name == name; }) > 0)
    return true;
  if (error.kind() == conflict) name = first_unsolvable(solves);
  const auto culprit = find(name);
  if (culprit == items_.end()) return false;
  if (!culprit->listed.fallback.empty()) {
    culprit->requirement = Requirement::parse(std::exchange(culprit->listed.fallback, {}));
    return true;
  }
  workspace_.reporter().warn(fmt::format("`{}` is left out: {}", name, error.what()));
  items_.erase(culprit);
  return true;
}

bool AddRequest::relax(const Error& error, const std::function<bool()>& solves) {
  return relax_indexes(error) || relax_conda(error) || relax_optional(error, solves);
}

void AddRequest::locate(Error& error) const {
  if (error.subject().empty() || error.kind() == Error::Kind::broken) return;
  const auto item = std::ranges::find(items_, error.subject(),
                                      [](const Item& each) { return each.requirement.name; });
  const std::string place =
      item != items_.end() ? item->listed.place : place_in_project(workspace_, error.subject());
  if (!place.empty()) error.add_context(place);
}

void withdraw(const Workspace& workspace, TomlEditor& editor, const std::string& name) {
  const Project project = workspace.parse(editor.text());
  if (editor.remove_items("packages", is_named(name)) > 0) {
    editor.remove_items("editable", is_named(name));
    editor.erase("sources", name);
    return;
  }
  if (contains(project.packages, name, &Requirement::name)) {
    throw Error("`{}` is a package of the top level, which every environment has", name)
        .hint("remove it with `--env default`, and add it to the environments that need it");
  }
  Error error("`{}` is not among the packages of `{}`", name, workspace.project_file());
  if (is_file(workspace.lock_file()) && read_lock(workspace.lock_file()).provider_of(name)) {
    throw std::move(error).hint("something else needs it; `envctl why {}` says what", name);
  }
  Strings names;
  for (const Requirement& each : project.packages) names.push_back(each.name);
  if (const auto near = closest(name, names))
    throw std::move(error).hint("did you mean `{}`?", *near);
  throw std::move(error).hint("`envctl list` shows what is installed");
}

}  // namespace envctl::ops
