// Where each member of a wheel or a conda package goes.

#include "base/files.hpp"
#include "base/json.hpp"
#include "env/clashes.hpp"
#include "env/entry_points.hpp"
#include "env/install_plan.hpp"
#include "launch/words.hpp"
#include "spec/wheel.hpp"

namespace envctl::env {
namespace {

using launch::folder_of;
using launch::is_under;
using store::Member;

// Where a symlink points, from the top of the generation; unset if that is outside it.
std::optional<std::string> symlink_target(std::string_view path, std::string_view text) {
  std::string target(folder_of(path));
  if (text.starts_with('/')) {
    if (!is_under(text, store::kPlaceholderPrefix)) return std::nullopt;
    text.remove_prefix(store::kPlaceholderPrefix.size());
    target.clear();
  }
  for (const std::string_view part : split(text, '/')) {
    if (part == "..") {
      if (target.empty()) return std::nullopt;
      target.resize(folder_of(target).size());
    } else if (!part.empty() && part != ".") {
      target = joined(target, part);
    }
  }
  return target;
}

// Moves `path` if it lies under the first of a pair; an empty first takes everything.
using Moves = std::vector<std::pair<std::string, std::string>>;

std::string moved(std::string_view path, const Moves& moves) {
  for (const auto& [from, to] : moves) {
    if (from.empty()) return joined(to, path);
    if (path == from) return to;
    if (is_under(path, from)) return joined(to, path.substr(from.size() + 1));
  }
  return std::string(path);
}

class Placer {
 public:
  Placer(InstallPlan& plan, const Package& package)
      : plan_(plan),
        package_(package),
        record_(*package.record),
        files_(*package.files),
        clashes_(plan) {
    const Layout& layout = record_.layout;
    for (const std::string& glob : layout.only) only_.push_back(plan.expand(glob));
    for (const std::string& glob : layout.exclude) exclude_.push_back(plan.expand(glob));
    for (const auto& [from, to] : layout.move) {
      layout_moves_.emplace_back(plan.expand(from), plan.expand(to));
    }
    std::ranges::reverse(layout_moves_);  // A folder's own rule comes before its parent's.
    for (Layout::Edit edit : layout.edits) {
      edit.files = plan.expand(edit.files);
      edits_.push_back(std::move(edit));
    }
  }

  void place_conda_package() {
    metadata_folder_ = "info";
    if (!record_.layout.verbatim) {
      for (const auto& file : store::prefixed_files(files_)) plan_.prefixed[file.member] = file;
    }
    const Json link = parse_json(text_of("info/link.json").value_or("{}"), "info/link.json");
    const Json noarch = link.is_object() ? link.value("noarch", Json()) : Json();
    const bool is_python = noarch.is_object() && noarch.value("type", "") == "python";
    if (is_python || has_folder("site-packages")) {
      format_moves_ = {{"site-packages", site()}, {"python-scripts", "bin"}};
    }
    place_members();
    if (!is_python) return;
    for (const Json& line : noarch.value("entry_points", Json::array())) {
      add_entry_point(EntryPoint::parse(line.get<std::string>()));
    }
  }

  void place_wheel(Reporter& reporter) {
    const std::string info = store::dist_info_of(files_);
    if (const auto wheel = text_of(info + "/WHEEL");
        wheel && WheelInfo::parse(*wheel).newer_minor) {
      reporter.warn(fmt::format("{} uses a newer wheel format; if it misbehaves, update envctl",
                                record_.label()));
    }
    const std::string data = data_folder(info);
    format_moves_ = {
        {data + "/purelib", site()},
        {data + "/platlib", site()},
        {data + "/scripts", "bin"},
        {data + "/headers", fmt::format("include/python{}/{}", plan_.python, record_.name)},
        {data + "/data", ""},
        {"", site()}};
    place_members();

    Strings added;
    for (const EntryPoint& entry :
         parse_entry_points(text_of(info + "/entry_points.txt").value_or(""))) {
      add_entry_point(entry);
      added.push_back(entry.path());
    }
    added.push_back(joined(site(), info + "/INSTALLER"));
    plan_.tree.replace(added.back(), Node::written(&record_, "envctl\n"));
    if (record_.source() == Source::git) {
      added.push_back(joined(site(), info + "/direct_url.json"));
      const Json origin{{"url", record_.location()},
                        {"vcs_info", {{"vcs", "git"}, {"commit_id", record_.git().commit}}}};
      plan_.tree.replace(added.back(), Node::written(&record_, format_json(origin)));
    }
    write_record(info, added, has_folder(data) || !layout_moves_.empty() || filters());
  }

  const Clashes& clashes() const { return clashes_; }

 private:
  std::string site() const {
    if (!plan_.python.empty()) return plan_.site();
    throw Error("it needs Python, and the lock has none").hint("add `python` to the project");
  }

  bool filters() const { return !only_.empty() || !exclude_.empty(); }

  bool has_folder(const std::string& folder) const {
    const auto first = std::ranges::lower_bound(files_.members, folder + '/', {}, &Member::path);
    return first != files_.members.end() && is_under(first->path, folder);
  }

  // Its spelling need not be that of the .dist-info folder.
  std::string data_folder(const std::string& info) const {
    const auto key = [](std::string_view name) {
      return normalize_name(name.substr(0, name.rfind('.')));
    };
    for (const Member& member : files_.members) {
      const std::string_view top = split_once(member.path, "/").first;
      if (top.ends_with(".data") && key(top) == key(info)) return std::string(top);
    }
    return info.substr(0, info.rfind('.')) + ".data";
  }

  std::optional<std::string> text_of(const std::string& path) const {
    if (files_.find(path) == nullptr) return std::nullopt;
    return read_file(files_.root / path);
  }

  // Unset for what is not installed.
  std::optional<std::string> destination_of(std::string_view member) const {
    if (!metadata_folder_.empty() && is_under(member, metadata_folder_)) return std::nullopt;
    std::string path = moved(member, format_moves_);
    if (path.empty() || glob_match_any(exclude_, path)) return std::nullopt;
    if (!only_.empty() && !glob_match_any(only_, path)) return std::nullopt;
    return layout_moves_.empty() ? path : moved(path, layout_moves_);
  }

  void place_members() {
    for (const Member& member : files_.members) {
      // Its own bytecode is tied to dates that its sources no longer have, so Python would replace
      // it.
      if (is_cached_bytecode(member.path) && has_source(member.path)) continue;
      if (auto path = destination_of(member.path)) place_member(std::move(*path), member);
    }
    if (package_.bytecode == nullptr) return;
    for (const Member& member : package_.bytecode->members) {
      auto path = destination_of(member.path);
      if (!path || member.type != Member::Type::file || is_under(*path, "bin")) continue;
      if (is_stale(*path)) continue;
      plan_.tree.replace(std::move(*path), Node::stored(&record_, *package_.bytecode, member));
    }
  }

  bool has_source(std::string_view bytecode) const {
    return files_.find(source_of_bytecode(bytecode)) != nullptr;
  }

  // Whether this is the bytecode of a source that is not installed as it was compiled.
  bool is_stale(std::string_view bytecode) const {
    return !uncompiled_.empty() && contains(uncompiled_, source_of_bytecode(bytecode));
  }

  void place_member(std::string path, const Member& member) {
    if (member.type == Member::Type::folder) {
      plan_.tree.add_if_free(std::move(path), {.kind = Node::Kind::folder, .owner = &record_});
    } else if (member.type == Member::Type::symlink) {
      if (const auto target = symlink_target(moved(member.path, format_moves_), member.detail)) {
        clashes_.add(path, Node::symlink(&record_, moved(*target, layout_moves_)));
      }
    } else {
      Node node = Node::stored(&record_, files_, member);
      apply_edits(path, node);
      // A wheel's scripts need not be marked executable, and the store's mode must not change.
      if (metadata_folder_.empty() && !node.executable && folder_of(path) == "bin") {
        node.rewrite(node.read());
        node.executable = true;
      }
      if (!clashes_.add(path, node) || plan_.is_relocated_source(path, node)) {
        uncompiled_.push_back(std::move(path));
      }
    }
  }

  void apply_edits(const std::string& path, Node& node) {
    for (const Layout::Edit& edit : edits_) {
      if (!glob_match(edit.files, path)) continue;
      node.rewrite(replace_all(node.read(), edit.from, edit.to));
      uncompiled_.push_back(path);
    }
  }

  // It takes the place of a script that the same package ships under that name.
  void add_entry_point(const EntryPoint& entry) {
    const Node* present = plan_.tree.find(entry.path());
    if (present != nullptr && present->owner == &record_) plan_.tree.take(entry.path());
    clashes_.add(entry.path(), entry.script(&record_));
  }

  void write_record(const std::string& info, const Strings& added, bool paths_changed) {
    const std::string folder = site();
    std::string text = text_of(info + "/RECORD").value_or("");
    std::vector<RecordRow> rows;
    if (paths_changed) {
      for (RecordRow& row : parse_wheel_record(std::exchange(text, ""))) {
        const auto path = is_contained(row.path) ? destination_of(row.path) : std::nullopt;
        if (!path || plan_.tree.find(*path) == nullptr) continue;
        if (folder_of(*path) == "bin") row = {};  // It may become a launcher.
        row.path = launch::relative_path(folder, *path);
        rows.push_back(std::move(row));
      }
    }
    for (const std::string& path : added) rows.push_back({launch::relative_path(folder, path)});
    if (!text.empty() && !text.ends_with('\n')) text += '\n';
    plan_.tree.replace(joined(folder, info + "/RECORD"),
                       Node::written(&record_, text + format_wheel_record(rows)));
  }

  InstallPlan& plan_;
  const Package& package_;
  const Record& record_;
  const store::Entry& files_;
  std::string metadata_folder_;  // A conda package's.
  Moves format_moves_, layout_moves_;
  Strings only_, exclude_, uncompiled_;
  std::vector<Layout::Edit> edits_;
  Clashes clashes_;
};

}  // namespace

void place_package(InstallPlan& plan, const Package& package, Reporter& reporter) {
  const Record& record = *package.record;
  if (package.files != nullptr) {
    with_context(fmt::format("cannot install {}", record.label()), [&] {
      Placer placer(plan, package);
      if (record.source() == Source::conda_forge) {
        placer.place_conda_package();
      } else {
        placer.place_wheel(reporter);
      }
      placer.clashes().report(reporter);
    });
  }
}

}  // namespace envctl::env
