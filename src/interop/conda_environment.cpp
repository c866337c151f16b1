// A conda name says nothing of PyPI: `ffmpeg` and `git` are other things there, and anyone may
// register the rest. Even a Python package may have another name there (`brotli-python`). So a
// package comes from PyPI only if the manifest or manifests/conda-names.toml knows it, and else
// from conda-forge.

#include <yaml-cpp/yaml.h>

#include <ranges>

#include "base/files.hpp"
#include "base/url.hpp"
#include "interop/package_list.hpp"
#include "manifest/import_facts.hpp"
#include "spec/builtin.hpp"

namespace envctl {
namespace {

struct CondaSpec {
  std::string name;
  std::string versions;  // As pip writes them.
  std::string build;
  std::string channel;
};

// `1.2.*`, `1.2*` and `1.2` need an operator; `>=1.2.*` must lose its star.
std::string pip_clause(std::string_view clause, bool fuzzy) {
  const size_t digits = std::min(clause.find_first_not_of("<>=!~"), clause.size());
  const std::string_view op = clause.substr(0, digits);
  std::string_view version = clause.substr(digits);
  fuzzy = (op == "=" && fuzzy) || version.ends_with('*');
  version = version.substr(0, version.find_last_not_of(".*") + 1);
  if (version.empty() && fuzzy) return "";
  if (op.empty() || op == "=" || op == "==")
    return fmt::format("=={}{}", version, fuzzy ? ".*" : "");
  return fmt::format("{}{}{}", op, version, op == "!=" && fuzzy ? ".*" : "");
}

// `version='>=1,<2', build=py*`, with or without quotes.
StringMap bracket_fields(std::string_view text) {
  StringMap fields;
  while (!(text = trim(text)).empty()) {
    auto [key, rest] = split_once(text, "=");
    rest = trim(rest);
    const bool is_quoted = rest.starts_with('\'') || rest.starts_with('"');
    const auto [value, after] =
        is_quoted ? split_once(rest.substr(1), rest.substr(0, 1)) : split_once(rest, ",");
    fields[lower(trim(key))] = trim(value);
    text = trim(after).starts_with(',') ? trim(after).substr(1) : after;
  }
  return fields;
}

// `[CHANNEL::]NAME`, then `=1.2`, `=1.2=BUILD`, `>=1,<2`, ` 1.2 BUILD` or `[version='>=1']`.
CondaSpec parse_conda_spec(std::string_view text) {
  StringMap fields;
  if (text.ends_with(']') && contains(text, "[")) {
    const auto [head, inside] = split_once(text.substr(0, text.size() - 1), "[");
    fields = bracket_fields(inside);
    for (const auto& [key, value] : fields) {
      if (contains(Strings{"version", "build", "channel", "subdir"}, key)) continue;
      throw Error("`{}` is not supported in the brackets of a conda package", key.substr(0, 40))
          .hint("keep only `version` and `build`; for extras, list the package under `pip:`");
    }
    text = trim(head);
  }
  if (contains(text, "::")) std::tie(fields["channel"], text) = split_once(text, "::");
  const size_t end = std::min(text.find_first_of("<>=!~ \t["), text.size());
  CondaSpec spec{.name = lower(text.substr(0, end)), .channel = fields["channel"]};
  std::string versions;
  for (const std::string_view word : split_words(text.substr(end))) {
    const bool joins = versions.empty() || contains("<>=,", versions.substr(versions.size() - 1)) ||
                       word.starts_with(',');
    (joins ? versions : spec.build) += word;
  }
  const size_t last = versions.rfind('=');
  if (last != std::string::npos && last > 0 && !contains("<>=!~,|", versions.substr(last - 1, 1))) {
    spec.build = versions.substr(last + 1);
    versions.resize(last);
  }
  if (fields.contains("version")) versions = replace_all(fields["version"], " ", "");
  if (fields.contains("build")) spec.build = fields["build"];
  if (spec.name.empty() || versions.find_first_of("|[") != std::string::npos) {
    throw Error("`{}` is not a conda package with one range of versions", text.substr(0, 200))
        .hint("write it as `NAME=1.2` or `NAME>=1.2,<2`");
  }
  for (const std::string_view clause : split(versions, ',')) {
    const std::string written = clause.empty() ? "" : pip_clause(clause, spec.build.empty());
    spec.versions += (spec.versions.empty() || written.empty() ? "" : ",") + written;
  }
  return spec;
}

const Toml& conda_names() {
  static const Toml table = builtin_table("conda-names.toml");
  return table;
}

class CondaReader {
 public:
  CondaReader(const Path& origin, const TextSource& source, const Manifest& manifest,
              bool has_conda, PackageList& list)
      : origin_(origin), source_(source), manifest_(manifest), has_conda_(has_conda), list_(list) {}

  void read(const YAML::Node& file) {
    if (!file.IsMap()) throw no_dependencies();
    bool found = false;
    for (const YAML::Node& channel :
         file["channels"] ? items_of(file["channels"]) : std::vector<YAML::Node>()) {
      if (!is_known_as("channels", text_of(channel))) other_channel_ = channel.Scalar();
    }
    for (const auto& member : file) {
      const std::string key = lower(trim(text_of(member.first)));
      if (key == "dependencies") {
        found = true;
        const std::vector<YAML::Node> items = items_of(member.second);
        is_exported_ = std::ranges::any_of(items, [](const YAML::Node& each) {
          return each.Scalar().starts_with("ca-certificates=");
        });
        for (const YAML::Node& item : items) read_dependency(item);
      } else if (key == "variables") {
        for (const auto& each : member.second)
          list_.variables[text_of(each.first)] = replace_all(text_of(each.second), "$", "$$");
      } else if (closest(key, Strings{"dependencies"})) {
        throw Error("{}: unknown key `{}`", place(member.first), key)
            .hint("did you mean `dependencies`?");
      } else if (key == "pip") {
        throw Error("{}: `pip:` is outside `dependencies`", place(member.first))
            .hint("write it as an item of that list: `- pip:`");
      } else if (!contains(Strings{"name", "channels", "prefix"}, key)) {
        list_.remarks.push_back(
            fmt::format("{}: `{}` is left out", place(member.first), key.substr(0, 40)));
      }
    }
    if (!found) throw no_dependencies();
    if (!implied_.empty()) {
      list_.remarks.push_back(
          fmt::format("{}: left out, since they only served the old installation, and wheels carry "
                      "their own libraries: {}; "
                      "use `envctl add NAME` if one is a Python package",
                      origin_, fmt::join(implied_, ", ")));
    }
  }

 private:
  Error no_dependencies() const {
    return Error("`{}` has no `dependencies`", origin_)
        .hint("name a file such as `conda env export --from-history` prints");
  }

  std::string place(const YAML::Node& node) const {
    return fmt::format("{}:{}", origin_, node.Mark().line + 1);
  }

  // Aliases let a small file name one list many times over.
  std::vector<YAML::Node> items_of(const YAML::Node& node) {
    constexpr size_t kMostItems = 100'000;
    if (node.IsNull()) return {};
    if (!node.IsSequence()) throw Error("{}: expected a list", place(node));
    items_ += node.size();
    if (items_ > kMostItems) throw Error("`{}` lists more than {} packages", origin_, kMostItems);
    return {node.begin(), node.end()};
  }

  // They also let it repeat one long text.
  const std::string& text_of(const YAML::Node& node) {
    constexpr size_t kMostText = 4 << 20;
    text_ += node.Scalar().size();
    if (text_ > kMostText)
      throw Error("`{}` expands to more than {}", origin_, human_bytes(kMostText));
    return node.Scalar();
  }

  void read_dependency(const YAML::Node& item) {
    if (item.IsNull()) return;
    if (item.IsScalar()) {
      with_context(place(item), [&] { serve(parse_conda_spec(trim(text_of(item))), place(item)); });
      return;
    }
    if (!item.IsMap() || item.size() != 1 || lower(text_of(item.begin()->first)) != "pip") {
      throw Error("{}: expected a package, or `pip:` and a list", place(item));
    }
    for (const YAML::Node& line : items_of(item.begin()->second)) {
      if (line.IsMap() || line.IsSequence()) throw Error("{}: expected a package", place(line));
      read_requirement_line(text_of(line), place(line), absolute_path(origin_).parent_path(),
                            source_, list_);
    }
  }

  bool offers(const Requirement& wanted) const {
    return std::ranges::any_of(manifest_.offering(wanted.name),
                               [&](const Record* each) { return each->satisfies(wanted); });
  }

  void serve(const CondaSpec& spec, const std::string& place) {
    const std::string normal = normalize_name(spec.name);
    const auto is_listed = [&](const char* key) {
      return glob_match_any(names_.strings(key), normal);
    };
    if (is_listed("cpu") || (is_listed("flavoured") && contains(spec.build, "cpu"))) {
      list_.flavour = "cpu";
    } else if (is_listed("flavoured") && glob_match("*cuda1*", spec.build)) {
      list_.remarks.push_back(fmt::format(
          "{}: the build `{}` is left out; `pytorch-cuda` and `python` choose those two", place,
          spec.build));
    }
    // An exported file lists every library. One that a person wrote means them.
    const bool is_python = contains(spec.build, "py") || offers({.name = normal}) ||
                           import_facts().is_well_known(normal);
    const bool is_library =
        is_listed("libraries")
            ? is_exported_ || !spec.build.empty() || !has_conda_
            : is_exported_ && !spec.build.empty() && !is_python && !is_listed("programs");
    const Toml* renamed = names_.at("renamed").find(normal);
    const bool is_needless =
        is_listed("implied") || is_library || (is_exported_ && is_listed("old-installation"));
    if (renamed == nullptr && !is_listed("same") && (is_listed("cpu") || is_needless)) {
      if (!is_listed("cpu") && normal != "pip") implied_.push_back(spec.name + spec.versions);
      return;
    }
    const std::string name = renamed != nullptr ? renamed->text() : normal;
    const Requirement conda{.name = std::string(kCondaPrefix) + spec.name,
                            .versions = Specifier::parse(spec.versions)};
    const bool is_known =
        renamed != nullptr || is_listed("same") || offers({.name = name}) ||
        (import_facts().is_well_known(name) && !is_listed("programs") && !is_listed("libraries"));
    const std::string& channel = spec.channel.empty() && !is_known ? other_channel_ : spec.channel;
    if (!channel.empty() && !is_known_as("channels", channel)) {
      list_.losses.push_back(
          fmt::format("{}: `{}` may be from the channel `{}`, and envctl has only conda-forge's "
                      "package of that name",
                      place, spec.name, redact(channel)));
    }
    if (is_known) {
      list_.items.push_back({name + loosened(name, spec, place), place});
    } else if (has_conda_ || offers(conda)) {
      // Another channel's version of a program says little.
      const bool is_any = is_exported_ && is_listed("programs");
      list_.items.push_back(
          {.text = is_any ? conda.name : conda.str(), .place = place, .is_optional = is_any});
    } else {
      list_.losses.push_back(
          fmt::format("{}: `{}` needs conda-forge, which takes the network and micromamba on PATH",
                      place, spec.name + spec.versions));
    }
  }

  // An exported file pins Python to a patch release, of which the manifest has only the last.
  std::string loosened(const std::string& name, const CondaSpec& spec, const std::string& place) {
    if (contains(names_.strings("longer"), name)) {
      const bool is_exact = glob_match("==*.*.*", spec.versions) && !spec.versions.ends_with('*') &&
                            !contains(spec.versions, ",");
      return is_exact ? spec.versions + ".*" : spec.versions;
    }
    // conda's `=0.15.0` names one release, and PyPI serves a withdrawn one only to an exact pin.
    if (glob_match("==*.*.*.?", spec.versions) && spec.versions.ends_with(".*") &&
        !contains(spec.versions, ",") && !contains(names_.strings("series"), name)) {
      return spec.versions.substr(0, spec.versions.size() - 2);
    }
    if (!contains(names_.strings("series"), name) || !spec.versions.starts_with("==")) {
      return spec.versions;
    }
    const auto version = Version::try_parse(replace_all(spec.versions.substr(2), ".*", ""));
    if (!version || version->release().size() < 2) return spec.versions;
    const std::string oldest =
        std::ranges::min(import_facts().python_published | std::views::keys, {}, Version::parse);
    const bool is_too_old =
        name == "python" && version->part(0) == 3 && *version < Version::parse(oldest);
    const std::string series = fmt::format("=={}.*", is_too_old ? oldest : version->leading(2));
    if (version->release().size() > 2 || is_too_old) {
      list_.remarks.push_back(fmt::format("{}: {} {} is taken as `{}{}`", place, spec.name,
                                          version->str(), name, series));
    }
    return series;
  }

  const Path& origin_;
  const TextSource& source_;
  const Manifest& manifest_;
  bool has_conda_;
  PackageList& list_;
  const Toml& names_ = conda_names();
  /// One of the file's channels that may have packages of its own.
  std::string other_channel_;
  bool is_exported_ = false;
  Strings implied_;
  size_t text_ = 0;
  size_t items_ = 0;
};

}  // namespace

bool served_old_installation(const std::string& name) {
  static const Strings globs = conda_names().strings("old-installation");
  return glob_match_any(globs, name);
}

void read_conda_environment(const Path& file, const TextSource& source, const Manifest& manifest,
                            bool has_conda, PackageList& list) {
  // The parser takes hundreds of bytes for each item.
  constexpr size_t kLargestFile = 1 << 20;
  const std::string text = replace_all(source(file), "\u00a0", " ");
  if (text.size() > kLargestFile) {
    throw Error("`{}` is larger than the limit of {}", file, human_bytes(kLargestFile))
        .hint("check that it is the file you meant");
  }
  try {
    std::vector<YAML::Node> documents = YAML::LoadAll(text);
    std::erase_if(documents, [](const YAML::Node& each) { return each.IsNull(); });
    if (documents.size() > 1) {
      throw Error("{}:{}: a second YAML document starts here", file, documents[1].Mark().line + 1)
          .hint("join the two, or put each in a file of its own");
    }
    CondaReader(file, source, manifest, has_conda, list)
        .read(documents.empty() ? YAML::Node() : documents[0]);
  } catch (const YAML::Exception& error) {
    throw Error("{}:{}: {}", file, error.mark.line + 1, error.msg)
        .hint("correct the YAML there; it is indented with spaces, not tabs");
  }
}

}  // namespace envctl
