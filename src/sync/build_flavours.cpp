#include "sync/build_flavours.hpp"

#include "interop/package_list.hpp"
#include "resolve/resolve.hpp"
#include "solve/platform.hpp"

namespace envctl::sync {
namespace {

constexpr const char* kCpuProfile = "cpu";

void choose_cpu_builds(TomlEditor& editor, const Project& project) {
  if (!project.base.empty() || project.profile == kCpuProfile) return;
  if (!project.profile.empty()) {
    throw Error("a CPU build is asked for, and the project has the profile `{}`", project.profile)
        .hint("switch with `envctl create --profile cpu`, or drop `+cpu` and the CPU index");
  }
  editor.set("", "profile", toml_string(kCpuProfile));
}

std::string free_name(const std::string& stem, const Indexes& indexes) {
  std::string name = stem;
  for (int number = 2; contains(indexes, name, &Index::name); ++number)
    name = fmt::format("{}-{}", stem, number);
  return name;
}

}  // namespace

std::string flavour_of(const Requirement& wanted) {
  const std::string versions = lower(wanted.versions.str());
  const std::string_view local = split_once(versions, "+").second;
  const std::string label(split_once(local, ".").first);
  if (label.starts_with("rocm") || label == "xpu") {
    throw Error("`{}` is not a build for NVIDIA's GPUs or the CPU", wanted.str())
        .hint("drop its `+{}`", local);
  }
  return is_flavour(label) && !contains(local, ",") ? label : "";
}

Indexes add_indexes(TomlEditor& editor, const Project& project, Indexes listed,
                    const std::vector<Requirement>& packages, const StackNames& names) {
  Indexes all = project.indexes;
  Strings labelled;
  for (const Requirement& each : packages) {
    if (!flavour_of(each).empty()) labelled.push_back(each.name);
  }
  // With no flavour in any address, a list's only index is where its labelled packages are.
  const bool is_only = listed.size() == 1 && listed.front().kind != Index::Kind::main &&
                       contains(labelled, solve::kTorch);
  const bool names_family = std::ranges::any_of(
      packages, [&](const Requirement& each) { return contains(names.family, each.name); });
  Indexes also_open;
  for (Index& index : listed) {
    // Other makers' pages have a flavour in their address too, as in `…/cu118/torch2.1/index.html`.
    const std::string address = without_credentials(index.url);
    const bool ends_with_flavour = is_flavour(index.name) && (address.ends_with(index.name) ||
                                                              address.ends_with(index.name + "/"));
    const bool has_torch =
        ends_with_flavour &&
        (!labelled.empty() || (names_family && index.kind != Index::Kind::find_links));
    if (index.packages.empty() && (has_torch || is_only)) {
      index.packages = labelled;
      if (!contains(labelled, solve::kTorch))
        index.packages.insert(index.packages.begin(), std::string(solve::kTorch));
      // The list's other packages may be there too, unless it is a further index of torch alone.
      if (index.kind == Index::Kind::main || !is_known_as("pytorch", index.url))
        also_open.push_back({index.name + "-rest", index.url,
                             index.kind == Index::Kind::main ? Index::Kind::extra : index.kind});
      if (index.kind == Index::Kind::main) index.kind = Index::Kind::extra;
    }
    const auto is_replaced = [&](const Index& old) {
      const auto is_shared = [&](const std::string& name) { return contains(old.packages, name); };
      const bool is_same = without_credentials(old.url) == without_credentials(index.url);
      if (!is_same && old.kind == Index::Kind::main && index.kind == Index::Kind::main) {
        throw Error("the project's main index is `{}`, and the list's is `{}`", redact(old.url),
                    redact(index.url))
            .hint(
                "take `{}` out of `[indexes]` in envctl.toml, or make one of the two an extra "
                "index",
                old.name);
      }
      return (is_same && old.packages.empty() == index.packages.empty()) ||
             std::ranges::any_of(index.packages, is_shared);
    };
    const auto old = std::ranges::find_if(all, is_replaced);
    if (old != all.end() && without_credentials(old->url) == without_credentials(index.url)) {
      // Read again, the list may tie more packages to it.
      const size_t tied = old->packages.size();
      for (const std::string& name : tied > 0 ? index.packages : Strings()) {
        if (index_of(all, name) == nullptr) old->packages.push_back(name);
      }
      if (old->packages.size() > tied) editor.set("indexes", old->name, old->toml());
      continue;
    }
    index.name = old != all.end() ? old->name : free_name(index.name, all);
    if (old != all.end()) all.erase(old);
    editor.set("indexes", index.name, index.toml());
    all.push_back(std::move(index));
  }
  for (Index& index : also_open) {
    if (contains(all, index.name, &Index::name)) continue;
    editor.set("indexes", index.name, index.toml());
    all.push_back(std::move(index));
  }
  return resolve::with_family(std::move(all), names);
}

void replace_flavours(TomlEditor& editor, const Project& project, const Indexes& indexes,
                      std::string flavour, std::vector<Requirement>& packages) {
  const bool has_open_index =
      std::ranges::any_of(indexes, [](const Index& each) { return each.packages.empty(); });
  if (index_of(indexes, solve::kTorch) != nullptr) flavour.clear();
  std::string labelled;
  for (Requirement& wanted : packages) {
    const std::string label = flavour_of(wanted);
    if (label.empty() || has_open_index || index_of(indexes, wanted.name) != nullptr) continue;
    if (!labelled.empty() && labelled != label) {
      throw Error("`+{}` and `+{}` builds cannot be mixed", labelled, label)
          .hint("give all of them one label");
    }
    flavour = labelled = label;
    wanted.versions =
        Specifier::parse(replace_all(split_once(wanted.versions.str(), "+").first, "===", "=="));
  }
  if (flavour == "cpu") choose_cpu_builds(editor, project);
  const auto cuda = cuda_named_in(flavour);
  if (cuda && !contains(packages, solve::kCuda, &Requirement::name))
    packages.push_back(Requirement::parse(fmt::format("{}=={}.*", solve::kCuda, cuda->str())));
}

}  // namespace envctl::sync
