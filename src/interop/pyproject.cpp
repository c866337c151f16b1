// PEP 621's dependencies, PEP 735's groups, and those of uv's settings that say which package a
// name means. The file belongs to other tools, so keys that envctl does not know are passed over.

#include <set>

#include "base/files.hpp"
#include "interop/package_list.hpp"
#include "interop/poetry.hpp"
#include "spec/marker.hpp"

namespace envctl {
namespace {

const Toml* below(const Toml* table, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) table = table != nullptr ? table->find(key) : nullptr;
  return table;
}

std::span<const Toml> items_of(const Toml* list) {
  return list != nullptr ? list->items() : std::span<const Toml>();
}

// Extras, groups and sources go by their normalized names.
const Toml* named(const Toml* table, std::string_view name) {
  if (table == nullptr) return nullptr;
  const auto members = table->members();
  const auto found = std::ranges::find(members, normalize_name(name),
                                       [](const Toml& each) { return normalize_name(each.key()); });
  return found != members.end() ? &*found : nullptr;
}

std::string both_markers(const std::string& one, const std::string& other) {
  return one.empty() || other.empty() ? one + other : fmt::format("({}) and ({})", one, other);
}

void read_uv_settings(const Toml& uv, const Path& folder, const TextSource& source,
                      PackageList& list) {
  const auto read_line = [&](std::string_view option, const std::string& value,
                             const Toml& origin) {
    read_requirement_line(fmt::format("{} {}", option, value), origin.place(), folder, source,
                          list);
  };
  for (const Toml& each : uv.items("constraint-dependencies"))
    list.constraints.push_back({each.text(), each.place()});
  for (const Toml& each : uv.items("override-dependencies"))
    list.overrides.push_back({each.text(), each.place()});
  for (const Toml& index : uv.items("index")) {
    const char* option = index.text("format") == "flat" ? "-f"
                         : index.boolean("default")     ? "-i"
                                                        : "--extra-index-url";
    if (!index.boolean("explicit")) read_line(option, index.at("url").text(), index);
  }
  for (const char* key : {"index-url", "extra-index-url", "find-links", "no-index", "no-binary",
                          "no-binary-package", "only-binary"}) {
    for (const Toml& each : uv.items(key)) {
      if (each.str() != "false")
        read_line("--" + replace_all(key, "-package", ""), each.str() == "true" ? "" : each.text(),
                  each);
    }
  }
  if (const Toml* pip = uv.find("pip")) read_uv_settings(*pip, folder, source, list);
}

class PyprojectReader {
 public:
  PyprojectReader(const Path& file, const PyprojectParts& parts, const TextSource& source,
                  PackageList& list, PyprojectReader* user = nullptr)
      : user_(user),
        file_(file),
        parts_(parts),
        source_(source),
        list_(list),
        root_(Toml::parse(source(file), file.native())),
        project_(root_.find("project")),
        uv_(below(&root_, {"tool", "uv"})),
        poetry_(below(&root_, {"tool", "poetry"})) {}

  void read() {
    read_dependencies();
    for (const std::string& extra : parts_.extras) {
      if (below(poetry_, {"extras"}) == nullptr) read_extra(extra, "");
    }
    for (const std::string& group : parts_.groups) {
      if (poetry_ == nullptr || poetry_group(*poetry_, group) == nullptr) read_group(group);
    }
    if (const Toml* pythons = below(project_, {"requires-python"})) {
      list_.constraints.push_back({"python" + pythons->as<Specifier>().str(), pythons->place()});
    }
    if (poetry_ != nullptr) read_poetry(*poetry_, folder(), parts_, source_, list_);
    if (uv_ != nullptr) read_uv_settings(*uv_, folder(), source_, list_);
  }

 private:
  using Source = std::pair<PyprojectReader*, const Toml*>;

  Path folder() const { return absolute_path(file_).parent_path(); }

  void read_line(const std::string& line, const Toml& origin) {
    read_requirement_line(line, origin.place(), folder(), source_, list_);
  }

  // setuptools can take them from requirements files. Any other backend has to be run.
  void read_dynamic(const Toml* table, std::string_view what) {
    if (const Toml* files = below(table, {"file"})) {
      const size_t first = list_.items.size();
      for (const Toml& each : files->items()) read_line("-r " + each.text(), each);
      const std::vector read(list_.items.begin() + static_cast<ptrdiff_t>(first),
                             list_.items.end());
      list_.items.resize(first);
      for (const PackageList::Item& item : read) {
        if (item.editable) {
          list_.items.push_back(item);
        } else {
          take(with_context(item.place, [&] { return Requirement::parse(item.text); }), item);
        }
      }
      return;
    }
    if (list_.is_installed_too) return;
    throw Error("`{}` does not list its {}; its build backend works them out", file_, what)
        .hint("install the package itself, with `-e {}`", shell_quote(folder().native()));
  }

  bool is_dynamic(std::string_view key) const {
    return project_ != nullptr && contains(project_->strings("dynamic"), key);
  }

  void read_dependencies() {
    const Toml* listed = below(project_, {"dependencies"});
    if (listed != nullptr) {
      for (const Toml& each : listed->items()) add(each, "");
    } else if (is_dynamic("dependencies") && poetry_ == nullptr) {
      read_dynamic(below(&root_, {"tool", "setuptools", "dynamic", "dependencies"}),
                   "dependencies");
    } else if (project_ == nullptr && poetry_ == nullptr && parts_.groups.empty()) {
      throw Error("`{}` has no `[project]` table", file_)
          .hint(
              "for a package with a setup.py, use `-e DIR`; for a dependency group, add `--group "
              "NAME`");
    }
  }

  Error unknown(std::string_view kind, const std::string& name, const Toml* table) const {
    Strings known;
    for (const Toml& each : table != nullptr ? table->members() : std::span<const Toml>())
      known.push_back(each.key());
    const auto near = closest(name, known);
    return Error("`{}` has no {} `{}`", file_, kind, name)
        .hint("{}", near            ? fmt::format("did you mean `{}`?", *near)
                    : known.empty() ? "it has none"
                                    : fmt::format("choose among: {}", fmt::join(known, ", ")));
  }

  void read_extra(const std::string& name, const std::string& marker) {
    if (!extras_.emplace(normalize_name(name), marker).second) return;
    const Toml* table = below(project_, {"optional-dependencies"});
    const Toml* dynamic = below(&root_, {"tool", "setuptools", "dynamic", "optional-dependencies"});
    if (const Toml* listed = named(table, name)) {
      for (const Toml& each : listed->items()) add(each, marker);
    } else if (is_dynamic("optional-dependencies") &&
               (dynamic == nullptr || named(dynamic, name) != nullptr)) {
      read_dynamic(named(dynamic, name), "extras");
    } else {
      throw unknown("extra", name, table != nullptr ? table : dynamic);
    }
  }

  void read_group(const std::string& name) {
    if (!groups_.insert(normalize_name(name)).second) return;
    const Toml* table = root_.find("dependency-groups");
    const Toml* listed = named(table, name);
    const Toml* older = normalize_name(name) == "dev" ? below(uv_, {"dev-dependencies"}) : nullptr;
    if (listed == nullptr && older == nullptr)
      throw unknown("dependency group", name, table != nullptr ? table : below(poetry_, {"group"}));
    for (const Toml* list : {listed, older}) {
      for (const Toml& each : items_of(list)) {
        if (!each.is_table()) {
          add(each, "");
          continue;
        }
        each.allow_only({"include-group"});
        with_context(each.place(), [&] { read_group(each.at("include-group").text()); });
      }
    }
  }

  void add(const Toml& item, const std::string& marker) {
    Requirement wanted = item.as<Requirement>();
    // `paper[train]` within `paper` stands for that extra's packages.
    if (project_ != nullptr && wanted.name == normalize_name(project_->text("name"))) {
      for (const std::string& extra : wanted.extras) {
        if (++includes_ > kMostIncludes)
          throw item.error("the extras include each other without end");
        with_context(item.place(), [&] { read_extra(extra, both_markers(marker, wanted.marker)); });
      }
      return;
    }
    wanted.marker = both_markers(marker, wanted.marker);
    take(wanted, {.place = item.place(), .folder = folder()});
  }

  // A package may have one source for some Pythons, and another or none for the rest.
  void take(const Requirement& wanted, PackageList::Item listed) {
    std::vector<std::pair<Source, std::string>> runs;
    const Toml* allowed = below(project_, {"requires-python"});
    for (int minor = kOldestMinor; minor <= kNewestMinor; ++minor) {
      const Version python = Version::parse(fmt::format("3.{}.99", minor));
      const Source source = source_of(wanted.name, python);
      if ((allowed == nullptr || allowed->as<Specifier>().contains(python)) &&
          (runs.empty() || runs.back().first != source))
        runs.emplace_back(source, python.leading(2));
    }
    if (runs.empty()) runs.emplace_back(source_of(wanted.name, Version::parse("3.12")), "");
    for (size_t i = 0; i < runs.size(); ++i) {
      const auto [reader, source] = runs[i].first;
      Requirement each = wanted;
      if (i > 0)
        each.marker =
            both_markers(each.marker, fmt::format("python_version >= '{}'", runs[i].second));
      if (i + 1 < runs.size())
        each.marker =
            both_markers(each.marker, fmt::format("python_version < '{}'", runs[i + 1].second));
      if (runs.size() > 1 && source != nullptr && source->find("index") != nullptr) {
        throw source
            ->error(
                fmt::format("envctl cannot tie `{}` to an index for only some Pythons", each.name))
            .hint("narrow `requires-python`, or take the `marker` out");
      }
      listed.editable = false;
      if (source != nullptr) reader->apply_source(*source, each, listed);
      listed.text = each.str();
      // A member's ordinary needs come with its own metadata.
      if (user_ == nullptr || !each.url.empty()) list_.items.push_back(listed);
      if (!each.url.empty()) read_sources_of(each);
    }
  }

  // The metadata of a package in a directory has only the names of what it needs.
  void read_sources_of(const Requirement& package) {
    const Path file = Path(package.url) / "pyproject.toml";
    for (const PyprojectReader* each = this; each != nullptr; each = each->user_) {
      if (absolute_path(each->file_) == file) return;
    }
    if (!is_file(file) || !top().members_.insert(package.str()).second) return;
    const PyprojectParts parts{.extras = package.extras};
    PyprojectReader member(file, parts, source_, list_, this);
    for (const Toml& each : items_of(below(member.project_, {"dependencies"})))
      member.add(each, package.marker);
    for (const std::string& extra : package.extras) {
      if (named(below(member.project_, {"optional-dependencies"}), extra) != nullptr)
        member.read_extra(extra, package.marker);
    }
  }

  PyprojectReader& top() { return user_ != nullptr ? user_->top() : *this; }

  // With the file that states it: this one, or else one that uses it.
  Source source_of(const std::string& name, const Version& python) {
    const auto is_chosen = [](const Strings& chosen, const std::string& part) {
      return part.empty() || contains(chosen, normalize_name(part), normalize_name);
    };
    for (const Toml& each : items_of(named(below(uv_, {"sources"}), name))) {
      const bool holds = with_context(
          each.place(), [&] { return marker_holds(each.text("marker"), {python, list_.arch}); });
      if (holds && is_chosen(parts_.extras, each.text("extra")) &&
          is_chosen(parts_.groups, each.text("group")))
        return {this, &each};
    }
    return user_ != nullptr ? user_->source_of(name, python) : Source();
  }

  // Left to PyPI, the name might be a stranger's package.
  void apply_source(const Toml& source, Requirement& wanted, PackageList::Item& listed) {
    if (source.find("index") != nullptr) return tie(wanted.name, source.at("index"));
    if (source.find("git") != nullptr) {
      const std::string revision = source.text("rev") + source.text("tag") + source.text("branch");
      wanted.url = git_url(source.text("git"), revision, source.text("subdirectory"));
    } else if (source.find("path") != nullptr) {
      wanted.url = absolute_path(fs::absolute(source.text("path"), folder())).native();
      listed.editable = source.boolean("editable");
    } else if (source.boolean("workspace")) {
      wanted.url = workspace_member(wanted.name, source).native();
      listed.editable = true;
    } else {
      throw source
          .error(fmt::format("envctl cannot take `{}` from this kind of source", wanted.name))
          .hint("download or clone it, and give it a `path` there");
    }
    wanted.versions = {};
  }

  Path workspace_member(const std::string& name, const Toml& source) const {
    const Toml* workspace = below(uv_, {"workspace"});
    if (workspace == nullptr && user_ != nullptr) return user_->workspace_member(name, source);
    if (project_ != nullptr && normalize_name(project_->text("name")) == name) return folder();
    for (const std::string& glob :
         workspace != nullptr ? workspace->strings("members") : Strings()) {
      const Path pattern = absolute_path(folder() / glob);
      for (const std::string& entry : list_folder(pattern.parent_path())) {
        const Path file = pattern.parent_path() / entry / "pyproject.toml";
        if (!glob_match(pattern.filename().native(), entry) || !is_file(file)) continue;
        const Toml member = Toml::parse(source_(file), file.native());
        const Toml* its_name = below(&member, {"project", "name"});
        if (its_name != nullptr && normalize_name(its_name->text()) == name)
          return file.parent_path();
      }
    }
    throw source.error(fmt::format("no member of the workspace is `{}`", name))
        .hint("name the pyproject.toml at the top of the workspace, or give it a `path` there");
  }

  void tie(const std::string& package, const Toml& index_name) {
    const auto indexes = items_of(below(uv_, {"index"}));
    const auto found = std::ranges::find(indexes, index_name.text(),
                                         [](const Toml& each) { return each.text("name"); });
    if (found == indexes.end() && user_ != nullptr) return user_->tie(package, index_name);
    if (found == indexes.end()) {
      throw index_name.error(fmt::format("there is no index `{}`", index_name.text()))
          .hint("add it as a `[[tool.uv.index]]`");
    }
    const auto [place, is_new] = tied_.try_emplace(index_name.text(), list_.indexes.size());
    if (is_new) {
      read_line((found->text("format") == "flat" ? "-f " : "--extra-index-url ") +
                    found->at("url").text(),
                *found);
    }
    Strings& packages = list_.indexes.at(place->second).packages;
    if (!contains(packages, package)) packages.push_back(package);
  }

  static constexpr int kMostIncludes = 200;
  static constexpr int kOldestMinor = 8, kNewestMinor = 20;

  /// The project that has this one as a source; null for the top.
  PyprojectReader* user_;
  const Path& file_;
  const PyprojectParts& parts_;
  const TextSource& source_;
  PackageList& list_;
  Toml root_;
  const Toml* project_;
  const Toml* uv_;
  const Toml* poetry_;
  /// Those that have been read, the extras each with its marker.
  std::set<std::pair<std::string, std::string>> extras_;
  std::set<std::string> groups_;
  std::set<std::string> members_;
  /// By name, the place of each index among the list's.
  std::map<std::string, size_t> tied_;
  int includes_ = 0;
};

}  // namespace

void read_uv_toml(const Path& folder, const TextSource& source, PackageList& list) {
  if (const Path file = folder / "uv.toml"; is_file(file))
    read_uv_settings(Toml::parse(source(file), file.native()), folder, source, list);
}

void read_pyproject(const Path& file, const PyprojectParts& parts, const TextSource& source,
                    PackageList& list) {
  PyprojectReader(file, parts, source, list).read();
}

}  // namespace envctl
