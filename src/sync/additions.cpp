#include "sync/additions.hpp"

#include "clients/uv.hpp"
#include "fetch/fetch.hpp"
#include "manifest/import_facts.hpp"
#include "project/project.hpp"
#include "providers/direct_references.hpp"
#include "solve/platform.hpp"
#include "spec/marker.hpp"
#include "sync/assemble.hpp"
#include "sync/build_flavours.hpp"

namespace envctl::sync {
namespace {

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

bool names_a_place(std::string_view text, const Path& folder) {
  const std::string_view head = text.substr(0, text.find_first_of("@;"));
  return text.starts_with("git+") || head.starts_with('.') || contains(head, "/") ||
         (is_file(folder / std::string(text)) &&
          glob_match_any(Strings{"*.whl", "*.tar.*", "*.tgz", "*.zip"}, text));
}

// What a user wrote for a package, as a requirement with a name: a SPEC, or a directory, a wheel,
// an sdist or a git URL, each perhaps with `[extras]`. A path becomes the project's.
Requirement name_package(const Workspace& workspace, const PackageList::Item& item) {
  const std::string& typed = item.text;
  const size_t bracket = typed.ends_with(']') ? typed.rfind('[') : std::string::npos;
  const std::string place = typed.substr(0, bracket);
  const Path folder =
      item.folder.empty() ? "." : item.folder.lexically_relative(fs::current_path());
  const auto from_project = [&](const std::string& url) {
    if (contains(url, "://")) return url;
    const bool is_whole = url.starts_with('/') || url.starts_with('~');
    return workspace.portable_path(is_whole ? url : (folder / url).native());
  };
  if (!names_a_place(place, folder) && (!item.editable || contains(place, "@"))) {
    Requirement wanted = Requirement::parse(typed);
    if (!wanted.url.empty()) wanted.url = from_project(wanted.url);
    return wanted;
  }
  const std::string url = from_project(place);
  return Requirement::parse(fmt::format("{}{} @ {}",
                                        providers::name_at(url, build_context(workspace)),
                                        typed.substr(place.size()), url));
}

// conda builds in a directory named NAME_TIMESTAMP.
bool is_conda_build_path(std::string_view path) {
  return std::ranges::any_of(split(path, '/'), [](std::string_view part) {
    return part == "conda-bld" || part == "feedstock_root" ||
           parse_number(part.substr(part.rfind('_') + 1)) > 1'000'000'000;
  });
}

Additions::Item name_item(const Workspace& workspace, const PackageList::Item& listed) {
  Additions::Item item{name_package(workspace, listed), listed};
  Requirement& wanted = item.requirement;
  flavour_of(wanted);
  if (listed.editable && wanted.url.empty()) throw Error("`{}` is not a directory", listed.text);
  const auto warn = [&](std::string_view text) {
    workspace.reporter().warn(fmt::format("{} {}", wanted.name, text));
  };
  // `pip freeze` in a conda environment names the directories in which conda built its packages.
  if (!listed.place.empty() && wanted.url.starts_with("file:///") &&
      !fs::exists(std::string(split_once(wanted.url.substr(7), "#").first))) {
    if (!is_conda_build_path(wanted.url)) {
      throw Error("`{}` does not exist", wanted.url)
          .hint("restore it; or, if the index's package is the same, leave only the name `{}`",
                wanted.name);
    }
    warn(fmt::format("is taken by its name, since `{}` does not exist", wanted.url));
    wanted.url.clear();
  }
  if (listed.editable && wanted.url.starts_with("git+")) {
    warn("is installed at its commit; to edit it, clone it and use `envctl add -e DIR`");
    item.listed.editable = false;
  }
  return item;
}

void merge(std::vector<Additions::Item>& items, Additions::Item item) {
  const auto earlier = std::ranges::find_if(items, [&](const Additions::Item& each) {
    return same_slot(each.requirement, item.requirement);
  });
  if (earlier == items.end()) {
    items.push_back(std::move(item));
    return;
  }
  if (!item.requirement.url.empty()) std::swap(*earlier, item);
  Requirement& wanted = earlier->requirement;
  merge_extras(wanted, item.requirement);
  wanted.versions = both(wanted.versions, item.requirement.versions);
}

// Asked before anything is solved, so that no search has to go on from an outage.
bool answers(const Workspace& workspace, Index index) {
  const std::string torch(solve::kTorch);
  index.packages = {torch};
  const TempFolder scratch = workspace.store().scratch();
  try {
    clients::Uv(workspace.store().cache_folder("uv"), scratch.path())
        .resolve({.python = Version::parse("3.12.0"),
                  .glibc = Version::parse("2.28"),
                  .requirements = {{.name = torch}},
                  .wheels_only = {":all:"},
                  .indexes = fetch::usable_indexes({index}, workspace.folder()),
                  .with_dependencies = false});
    return true;
  } catch (const Error& error) {
    // One that asks for a login is somebody's own.
    if (error.kind() != Error::Kind::outage || !error.subject().empty()) throw;
    return false;
  }
}

void leave_out_old_installation(PackageList& list) {
  Strings names;
  std::erase_if(list.items, [&](const PackageList::Item& item) {
    const size_t end = std::min(item.text.find("=="), item.text.find(" @ file:///"));
    const std::string name = normalize_name(item.text.substr(0, end));
    const bool is_needless = end != std::string::npos && !item.place.empty() &&
                             item.hashes.empty() && !contains(item.text, ";") &&
                             served_old_installation(name);
    if (is_needless) names.push_back(name);
    return is_needless;
  });
  if (!names.empty())
    list.remarks.push_back(fmt::format("left out, since they only served the old installation: {}",
                                       fmt::join(names, ", ")));
}

bool has_login_in_variables(const std::string& url) {
  const auto [login, host] = split_once(split_once(url, "://").second, "@");
  return contains(host.empty()           ? url
                  : contains(login, ":") ? split_once(login, ":").second
                                         : login,
                  "${");
}

// Whether PyPI has all that the list could want of this index, in other builds.
bool can_do_without(const Index& index, const Additions& additions) {
  const auto is_public = [](const Additions::Item& each) {
    const Requirement& wanted = each.requirement;
    return !wanted.url.empty() || wanted.is_conda() || import_facts().is_well_known(wanted.name);
  };
  return is_known_as("pytorchs-own", index.url) ||
         (is_known_as("pytorch", index.url) && std::ranges::all_of(additions.items, is_public));
}

void take_index(const Workspace& workspace, Index index, Additions& additions) {
  const std::string address = without_credentials(index.url);
  const auto warn = [&](std::string_view text) { workspace.reporter().warn(text); };
  if (!contains(index.url, "://")) {
    index.url = workspace.portable_path(index.url);
  } else if (can_do_without(index, additions) &&
             (workspace.options().offline || !answers(workspace, index))) {
    return warn(fmt::format("an index cannot be reached, so `{}` is left out", address));
  } else if (without_credentials(index.url) != index.url && !has_login_in_variables(index.url)) {
    additions.logins.push_back(std::exchange(index.url, address));
    warn(
        fmt::format("the credentials of `{}` are used once and not saved; for later commands, "
                    "put them in `~/.netrc`",
                    address));
  }
  additions.indexes.push_back(std::move(index));
}

}  // namespace

void Additions::loosen(std::vector<Item>& list, std::vector<Item>::iterator item) {
  Requirement& wanted = item->requirement;
  loosened.push_back(wanted.str());
  hashes.erase(wanted.name);
  if (std::exchange(wanted.versions, {}).empty() || wanted.name == solve::kCuda) list.erase(item);
}

Additions name_additions(const Workspace& workspace, const Wanted& wanted, PackageList list) {
  Additions additions{.variables = std::move(list.variables),
                      .preferences = std::move(list.preferences),
                      .flavour = list.flavour};
  for (const auto& [name, value] : additions.variables) additions.listed_variables.push_back(name);
  if (!list.losses.empty() && !workspace.options().loosen) {
    throw Error("{}", fmt::join(list.losses, "\n  "))
        .hint("name another source for it there, or do without by `--loosen`");
  }
  for (const std::string& loss : list.losses) workspace.reporter().warn(loss);
  const auto note_hashes = [&](const std::string& name, const Strings& hashes) {
    for (const std::string& hash : hashes) additions.hashes[name].push_back(hash);
  };
  for (const std::string& text : wanted.typed) {
    if (glob_match_any(Strings{"**.txt", "**.yml", "**.yaml", "**.toml", "**.lock"}, text) &&
        is_file(text)) {
      throw Error("`{}` is a list of packages", text).hint("write `-r {}`", text).usage();
    }
    list.items.push_back({.text = text});
  }
  for (const std::string& text : wanted.editable)
    list.items.push_back({.text = text, .editable = true});
  leave_out_old_installation(list);
  for (const std::string& remark : list.remarks) workspace.reporter().warn(remark);

  for (const PackageList::Item& item : list.items) {
    try {
      const auto name = [&] { return name_item(workspace, item); };
      Additions::Item named = item.place.empty() ? name() : with_context(item.place, name);
      note_hashes(named.requirement.name, item.hashes);
      merge(additions.items, std::move(named));
    } catch (const Error& error) {
      if (!item.is_optional || error.kind() == Error::Kind::outage) throw;
      workspace.reporter().warn(fmt::format("`{}` is left out: {}", item.text, error.what()));
    }
  }
  for (const PackageList::Item& listed : list.overrides) {
    const Requirement range =
        with_context(listed.place, [&] { return Requirement::parse(listed.text); });
    if (!range.url.empty()) {
      throw Error("{}: an override cannot give the source of {}", listed.place, range.name)
          .hint("list it among the packages, with that source");
    }
    additions.overrides.push_back(
        {.name = range.name, .versions = range.versions, .marker = range.marker});
  }
  for (const PackageList::Item& listed : list.constraints) {
    const Requirement limit =
        with_context(listed.place, [&] { return Requirement::parse(listed.text); });
    const auto item = std::ranges::find_if(additions.items, [&](const Additions::Item& each) {
      return same_slot(each.requirement, limit);
    });
    if (item == additions.items.end() && !limit.url.empty()) {
      throw Error("{}: a constraint gives the source of {}, which is not asked for", listed.place,
                  limit.name)
          .hint("list `{}` among the packages too", limit.name);
    }
    note_hashes(limit.name, listed.hashes);
    if (!limit.url.empty()) {
      merge(additions.items,
            with_context(listed.place, [&] { return name_item(workspace, listed); }));
    } else if (item != additions.items.end() && !item->listed.place.empty()) {
      item->requirement.versions = both(item->requirement.versions, limit.versions);
    } else if (!limit.versions.empty()) {
      additions.constraints.push_back(
          {{.name = limit.name, .versions = limit.versions, .marker = limit.marker}, listed});
    }
  }
  for (Index& index : list.indexes) take_index(workspace, std::move(index), additions);
  return additions;
}

void add_to_project(const Workspace& workspace, TomlEditor& editor, const Additions& additions) {
  for (const Requirement& range : additions.overrides)
    editor.put_item("overrides", range.str(), [&](const std::string& old) {
      return same_slot(Requirement::parse(old), range);
    });
  for (const auto& [name, value] : additions.variables)
    editor.set("variables", name, toml_string(value));
  if (additions.items.empty() && additions.constraints.empty() && additions.indexes.empty() &&
      additions.flavour.empty())
    return;
  const Project project = workspace.parse(editor.text());
  std::vector<Requirement> packages;
  std::ranges::transform(additions.items, std::back_inserter(packages),
                         &Additions::Item::requirement);
  const Indexes indexes = add_indexes(editor, project, additions.indexes, packages,
                                      workspace.manifest_of(project, kHostArch).names);
  replace_flavours(editor, project, indexes, additions.flavour, packages);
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
  for (const auto& [wanted, listed] : additions.items) {
    if (wanted.versions.empty() && wanted.url.empty()) continue;
    set_editable(editor, project, wanted.name, listed.editable);
    // The hashes were for what was asked before.
    const bool is_restated = !contains(project.packages, wanted.str(), &Requirement::str);
    if (is_restated && project.hashes.contains(wanted.name)) editor.erase("hashes", wanted.name);
  }
  for (const auto& [name, hashes] : additions.hashes)
    editor.set("hashes", name, toml_strings(hashes));
  for (const auto& [range, listed] : additions.constraints) {
    editor.put_item("constraints", range.str(), [&](const std::string& old) {
      return same_slot(Requirement::parse(old), range);
    });
  }
}

void locate(Error& error, const Workspace& workspace, const Additions& additions) {
  if (error.subject().empty()) return;
  const auto item =
      std::ranges::find(additions.items, error.subject(),
                        [](const Additions::Item& each) { return each.requirement.name; });
  const std::string place = item != additions.items.end()
                                ? item->listed.place
                                : place_in_project(workspace, error.subject());
  if (!place.empty()) error.add_context(place);
}

}  // namespace envctl::sync
