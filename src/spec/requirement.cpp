#include "spec/requirement.hpp"

#include "base/error.hpp"
#include "spec/marker.hpp"

namespace envctl {
namespace {

bool is_separator(char c) {
  return c == '-' || c == '_' || c == '.';
}

std::string_view take_name(std::string_view& text) {
  const auto end = std::ranges::find_if_not(text, [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || is_separator(c);
  });
  const std::string_view name(text.begin(), end);
  text = trim(text.substr(name.size()));
  return name;
}

bool is_name(std::string_view text) {
  const std::string_view name = take_name(text);
  return text.empty() && !name.empty() && !is_separator(name.front()) && !is_separator(name.back());
}

Requirement parse_conda(std::string_view text) {
  Requirement requirement;
  const std::string_view name = take_name(text);
  if (name.empty()) throw Error("it names no package");
  requirement.name = fmt::format("{}{}", kCondaPrefix, lower(name));
  const auto words = split_words(text);
  if (words.size() > 2) throw Error("it has more than a name, a version and a build");
  if (!words.empty()) requirement.versions = Specifier::parse(words[0]);
  if (words.size() == 2 && words[1] != "*") requirement.build = words[1];
  return requirement;
}

Requirement parse_python(std::string_view text) {
  Requirement requirement;
  const std::string_view name = take_name(text);
  if (!is_name(name)) throw Error("it does not start with a package's name");
  requirement.name = normalize_name(name);

  if (text.starts_with('[')) {
    if (!contains(text, "]")) throw Error("its `[` is not closed");
    const auto [extras, rest] = split_once(text.substr(1), "]");
    for (const std::string_view extra : split(extras, ',')) {
      if (trim(extra).empty()) continue;
      if (!is_name(trim(extra))) throw Error("`{}` is not the name of an extra", extra);
      requirement.extras.push_back(normalize_name(trim(extra)));
    }
    text = trim(rest);
  }

  // A URL may hold a semicolon, so there a marker starts only after a space.
  const bool direct = text.starts_with('@');
  auto [versions, marker] = split_once(text, direct ? " ;" : ";");
  requirement.marker = trim(marker);
  marker_holds(requirement.marker, {});
  versions = trim(versions);
  if (direct) {
    requirement.url = trim(versions.substr(1));
    if (requirement.url.empty() || requirement.url.starts_with(';')) {
      throw Error("no place follows its `@`");
    }
    return requirement;
  }
  if (versions.starts_with('(') && versions.ends_with(')')) {
    versions = trim(versions.substr(1, versions.size() - 2));
  }
  if (!versions.empty() && !contains("<>=!~", versions.substr(0, 1))) {
    throw Error("`{}` does not start with an operator such as `==`", versions);
  }
  requirement.versions = Specifier::parse(versions);
  return requirement;
}

}  // namespace

std::string normalize_name(std::string_view name) {
  std::string normal;
  for (const char c : lower(name)) {
    if (!is_separator(c)) {
      normal += c;
    } else if (!normal.ends_with('-')) {
      normal += '-';
    }
  }
  return normal;
}

Requirement Requirement::parse(std::string_view text) {
  text = trim(text);
  try {
    for (const std::string_view prefix : {kCondaPrefix, std::string_view("conda-forge::")}) {
      if (text.starts_with(prefix)) return parse_conda(text.substr(prefix.size()));
    }
    return parse_python(text);
  } catch (const Error& error) {
    throw Error("`{}` is not a requirement: {}", text.substr(0, 200), error.what())
        .hint("write it as for pip, such as `torch==2.2.*` or `megablocks`");
  }
}

std::string Requirement::str() const {
  if (is_conda()) {
    if (!build.empty()) {
      return fmt::format("{} {} {}", name, versions.empty() ? "*" : versions.str(), build);
    }
    return versions.empty() ? name : fmt::format("{} {}", name, versions.str());
  }
  std::string text = name;
  if (!extras.empty()) text += fmt::format("[{}]", fmt::join(extras, ","));
  text += url.empty() ? versions.str() : " @ " + url;
  if (!marker.empty()) text += (url.empty() ? "; " : " ; ") + marker;
  return text;
}

std::string git_url(std::string_view repository, std::string_view revision,
                    std::string_view subdirectory) {
  return fmt::format("{}{}{}{}{}{}", repository.starts_with("git+") ? "" : "git+", repository,
                     revision.empty() ? "" : "@", revision,
                     subdirectory.empty() ? "" : "#subdirectory=", subdirectory);
}

}  // namespace envctl
