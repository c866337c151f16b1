#include "ops/anchors.hpp"

namespace envctl::ops {
namespace {

Strings lines_only_in(const Strings& these, const Strings& those) {
  Strings lines;
  std::ranges::copy_if(these, std::back_inserter(lines),
                       [&](const std::string& line) { return !contains(those, line); });
  return lines;
}

// What is new in the request, as the arguments of `envctl add`.
std::vector<Requirement> new_packages(const Project& project, const Lock& old) {
  std::vector<Requirement> packages = project.packages;
  std::erase_if(packages, [&](const Requirement& each) {
    return contains(old.request, "package " + each.str());
  });
  return packages;
}

bool changes_ground(const Project& project, const Lock& old) {
  const auto is_ground = [](const std::string& line) {
    return !contains(Strings{"package", "editable", "manifest", "source", "build"},
                     split_once(line, " ").first);
  };
  const Strings request = project.request();
  return std::ranges::any_of(lines_only_in(request, old.request), is_ground) ||
         std::ranges::any_of(lines_only_in(old.request, request), is_ground);
}

Strings held_anchors(const Project& project, const Lock& old, const Refresh& refresh) {
  if (changes_ground(project, old)) return {};
  Strings asked = refresh.names;
  for (const Requirement& each : new_packages(project, old)) {
    if (!each.versions.empty() || !each.url.empty()) asked.push_back(each.name);
  }
  Strings held;
  for (const std::string& name : anchor_names()) {
    const Record* record = old.provider_of(name);
    // A base changes by itself, and envctl only follows.
    if (record == nullptr || record->source == Source::base) continue;
    const auto names_it = [&](const std::string& each) { return record->version_as(each); };
    if (std::ranges::none_of(asked, names_it)) held.push_back(name);
  }
  if (!contains(held, "torch")) std::erase(held, "cuda");
  return held;
}

Strings moved_anchors(const Strings& held, const Lock& old, const Lock& lock) {
  Strings moved;
  for (const std::string& name : held) {
    const auto version = lock.version_of(name);
    if (version && version != old.version_of(name)) moved.push_back(name);
  }
  return moved;
}

std::string pin_of(const Lock& lock, const std::string& name) {
  return fmt::format("{}=={}", name, lock.version_of(name)->str());
}

Lock resolve_holding(const Workspace& workspace, const Project& project, const Lock& old,
                     const Refresh& refresh, const Strings& held) {
  Project pinned = project;
  for (const std::string& name : held) {
    pinned.packages.push_back(Requirement::parse(pin_of(old, name)));
  }
  Lock lock = resolve(workspace, pinned, old, refresh);
  lock.request = project.request();
  return lock;
}

Error refusal_to_move(const Project& project, const Lock& old, const Lock& lock,
                      const Strings& moved, const std::string& cause) {
  Strings changes, words;
  for (const Requirement& each : new_packages(project, old))
    words.push_back(shell_quote(each.str()));
  for (const std::string& name : moved) {
    changes.push_back(fmt::format("{} {} with {}", name, old.version_of(name)->str(),
                                  lock.version_of(name)->str()));
    const Version version = *lock.version_of(name);
    words.push_back(shell_quote(
        fmt::format("{}=={}", name, name == "torch" ? version.str() : version.leading(2) + ".*")));
  }
  return Error("this would replace {}, so nothing was changed; with the stack held as it is, {}",
               fmt::join(changes, ", and "), cause)
      .hint("if you want that, say so: `envctl add {}`; what was compiled is then built again",
            fmt::join(words, " "));
}

}  // namespace

const Strings& anchor_names() {
  static const Strings names{"python", "torch", "cuda"};
  return names;
}

Lock resolve_anchored(const Workspace& workspace, const Project& project,
                      const std::optional<Lock>& old, const Refresh& refresh) {
  const Strings held = old ? held_anchors(project, *old, refresh) : Strings();
  if (held.empty()) return resolve(workspace, project, old, refresh);
  if (refresh.everything) {
    try {
      return resolve_holding(workspace, project, *old, refresh, held);
    } catch (Error& error) {
      error.add_context("with the stack kept as it is (`envctl update --stack` lets it move)");
      throw;
    }
  }
  // Free first: a request that cannot be met at all is then explained without our pins in the way.
  Lock lock = resolve(workspace, project, old, refresh);
  const Strings moved = moved_anchors(held, *old, lock);
  if (moved.empty()) return lock;
  try {
    return resolve_holding(workspace, project, *old, refresh, held);
  } catch (const Error& error) {
    throw refusal_to_move(project, *old, lock, moved, error.what());
  }
}

}  // namespace envctl::ops
