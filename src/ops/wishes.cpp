#include "ops/wishes.hpp"

#include "model/marker.hpp"
#include "model/project.hpp"
#include "ops/placed.hpp"

namespace envctl::ops {
namespace {

constexpr const char* kCpuProfile = "cpu";

void read_list(const Path& file, PackageList& list) {
  const size_t before = list.items.size();
  const std::string extension = lower(file.extension().native());
  if (extension == ".yml" || extension == ".yaml") {
    read_conda_environment(file, read_text, Manifest::load(), list);
  } else if (extension == ".toml") {
    throw Error("`{}` is not a requirements file", file)
        .hint("for the package that it describes, use `envctl add -e FOLDER`");
  } else {
    read_requirements(file, read_text, list);
  }
  if (list.items.size() == before) {
    list.remarks.push_back(fmt::format("`{}` lists no package; is it the right file?", file));
  }
}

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

void add_extras(Requirement& to, const Requirement& from) {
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
  add_extras(next, wanted);
  if (next.str() == old.str()) return;
  editor.put_item("packages", next.str(), [&](const std::string& other) {
    return same_slot(Requirement::parse(other), next);
  });
}

std::string place_in_project(const Path& file, const std::string& name) {
  try {
    const Toml project = Toml::read(file);
    if (normalize_name(project.text("profile")) == name) return project.at("profile").place();
    for (const Toml& item : project.items("packages")) {
      if (item.as<Requirement>().name == name) return item.place();
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): an absent or broken file has no places
  }
  return "";
}

void choose_cpu_builds(TomlEditor& editor, const Project& project) {
  if (!project.base.empty() || project.profile == kCpuProfile) return;
  if (!project.profile.empty()) {
    throw Error("a CPU build is asked for, and the project has the profile `{}`", project.profile)
        .hint("switch with `envctl create --profile cpu`, or drop `+cpu` and the CPU index");
  }
  editor.set("", "profile", toml_string(kCpuProfile));
}

}  // namespace

Wishes::Wishes(const Workspace& workspace, const Strings& typed, const Strings& editable,
               const Strings& files)
    : workspace_(workspace) {
  PackageList list;
  for (const std::string& file : files) read_list(file, list);
  for (const std::string& text : typed) {
    if (glob_match_any(Strings{"**.txt", "**.yml", "**.yaml"}, text) && is_file(text)) {
      throw Error("`{}` is a list of packages", text).hint("write `-r {}`", text).usage();
    }
    list.items.push_back({.text = text});
  }
  for (const std::string& text : editable) list.items.push_back({.text = text, .editable = true});
  for (const std::string& remark : list.remarks) workspace.reporter().warn(remark);

  for (const PackageList::Item& item : list.items) {
    item.place.empty() ? take(item) : with_context(item.place, [&] { take(item); });
  }
  for (const PackageList::Item& item : list.constraints) {
    with_context(item.place, [&] {
      constraints_.push_back({without_flavour(Requirement::parse(item.text)), item});
    });
  }
  for (const auto& [limit, item] : constraints_) {
    for (Wish& wish : wishes_) {
      Requirement& wanted = wish.requirement;
      if (same_slot(wanted, limit)) wanted.versions = both(wanted.versions, limit.versions);
    }
  }
  if (flavour_.empty()) flavour_ = list.flavour;
  if (flavour_.starts_with("cu")) {
    const size_t minor = flavour_.size() - 1;
    merge({Requirement::parse(
        fmt::format("cuda=={}.{}.*", flavour_.substr(2, minor - 2), flavour_.substr(minor)))});
  }
}

void Wishes::take(const PackageList::Item& item) {
  Wish wish{without_flavour(name_package(workspace_, as_typed(item))), item};
  Requirement& wanted = wish.requirement;
  if (item.editable && wanted.url.empty()) throw Error("`{}` is not a folder", item.text);
  const auto warn = [&](std::string_view text) {
    workspace_.reporter().warn(fmt::format("{} {}", wanted.name, text));
  };
  // `pip freeze` in a conda environment names the folders in which conda built its packages.
  if (!item.place.empty() && wanted.url.starts_with("file:///") &&
      !fs::exists(std::string(split_once(wanted.url.substr(7), "#").first))) {
    warn(fmt::format("is taken by its name, since `{}` does not exist", wanted.url));
    wanted.url.clear();
  }
  if (item.editable && wanted.url.starts_with("git+")) {
    warn("is installed at its commit; to edit it, clone it and use `envctl add -e FOLDER`");
    wish.item.editable = false;
  }
  merge(std::move(wish));
}

void Wishes::take_flavour(const std::string& flavour) {
  if (!flavour_.empty() && flavour_ != flavour) {
    throw Error("`+{}` and `+{}` builds cannot be mixed", flavour_, flavour)
        .hint("give all of them one label");
  }
  flavour_ = flavour;
}

// `2.1.2+cu121` is a file of a vendor's own index. Here that is 2.1.2 with CUDA 12.1.
Requirement Wishes::without_flavour(Requirement wanted) {
  const std::string versions = lower(wanted.versions.str());
  const auto [release, local] = split_once(versions, "+");
  const std::string label(split_once(local, ".").first);
  if (label.starts_with("rocm") || label == "xpu") {
    throw Error("`{}` is not a build for NVIDIA's GPUs or the CPU", wanted.str())
        .hint("drop its `+{}`", local);
  }
  if (!is_flavour(label) || contains(local, ",")) return wanted;
  take_flavour(label);
  wanted.versions = Specifier::parse(replace_all(release, "===", "=="));
  return wanted;
}

void Wishes::merge(Wish wish) {
  const auto earlier = std::ranges::find_if(
      wishes_, [&](const Wish& each) { return same_slot(each.requirement, wish.requirement); });
  if (earlier == wishes_.end()) {
    wishes_.push_back(std::move(wish));
    return;
  }
  if (!wish.requirement.url.empty()) std::swap(*earlier, wish);
  Requirement& wanted = earlier->requirement;
  add_extras(wanted, wish.requirement);
  wanted.versions = both(wanted.versions, wish.requirement.versions);
  if (earlier->item.hashes.empty()) earlier->item.hashes = wish.item.hashes;
}

void Wishes::apply(TomlEditor& editor) const {
  if (wishes_.empty() && flavour_.empty()) return;
  const Project project = parse_project(editor.text(), workspace_.project_file());
  if (flavour_ == "cpu") choose_cpu_builds(editor, project);
  Strings added;
  for (const Wish& wish : wishes_) {
    const Requirement& wanted = wish.requirement;
    const auto old = std::ranges::find_if(
        project.packages, [&](const Requirement& each) { return same_slot(each, wanted); });
    if (old == project.packages.end()) {
      added.push_back(wanted.str());
    } else {
      restate(editor, *old, wanted);
    }
  }
  editor.append_items("packages", std::move(added));
  for (const auto& [wanted, item] : wishes_) {
    if (!wanted.versions.empty() || !wanted.url.empty()) {
      set_editable(editor, project, wanted.name, item.editable);
    }
  }
}

void Wishes::check(const Lock& lock) const {
  const Version python = lock.version_of("python").value_or(Version());
  const auto chosen_for = [&](const Requirement& wanted) {
    return marker_holds(wanted.marker, python) ? lock.provider_of(wanted.name) : nullptr;
  };
  Strings unhashed;
  for (const auto& [wanted, item] : wishes_) {
    const Record* record = item.hashes.empty() ? nullptr : chosen_for(wanted);
    if (record == nullptr || contains(item.hashes, record->sha256)) continue;
    const bool relabelled = contains(item.text, "+" + flavour_) && !flavour_.empty();
    if (!relabelled && (record->source == Source::pypi || record->source == Source::path)) {
      throw Error("{}: `{}` has the SHA-256 {}, which is not among those listed", item.place,
                  record->file, record->sha256)
          .hint("if you trust that file, add its hash there");
    }
    unhashed.push_back(wanted.name);
  }
  if (!unhashed.empty()) {
    workspace_.reporter().warn(fmt::format(
        "the listed hashes do not apply to {}, which envctl takes from another source; the lock "
        "has its own",
        fmt::join(unhashed, ", ")));
  }
  for (const auto& [limit, item] : constraints_) {
    const Record* record = chosen_for(limit);
    if (record == nullptr || record->satisfies(limit)) continue;
    throw Error("{}: {} breaks the constraint `{}`", item.place, record->label(), limit.str())
        .hint("name {} on the command line too", shell_quote(limit.str()));
  }
}

void Wishes::locate(Error& error) const {
  const std::string_view literal = split_once(split_once(error.what(), "`").second, "`").first;
  const std::string name = normalize_name(literal);
  if (name.empty()) return;
  const auto wish = std::ranges::find_if(
      wishes_, [&](const Wish& each) { return each.requirement.name == name; });
  const std::string place =
      wish != wishes_.end() ? wish->item.place : place_in_project(workspace_.project_file(), name);
  if (!place.empty() && !contains(error.what(), place)) error.add_context(place);
}

void withdraw(const Workspace& workspace, TomlEditor& editor, const std::string& name) {
  const Project project = parse_project(editor.text(), workspace.project_file());
  if (editor.remove_items("packages", is_named(name)) > 0) {
    editor.remove_items("editable", is_named(name));
    editor.erase("sources", name);
    return;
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
