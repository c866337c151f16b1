#include "resolve/held_packages.hpp"

#include "solve/platform.hpp"

namespace envctl::resolve {
namespace {

RequestChange change_of(const Input& input) {
  return RequestChange::between(input.previous->request, input.project.request());
}

Strings asked_to_move(const Input& input, const RequestChange& change) {
  using enum Request::Kind;
  Strings names = input.refresh.names;
  for (const Request::Kind kind : {package, constraint, override}) {
    for (const Requirement& each : change.added.requirements(kind)) {
      if (!each.versions.empty() || !each.url.empty()) names.push_back(each.name);
    }
  }
  for (const Request* side : {&change.added, &change.removed}) {
    for (const Index& each : side->indexes())
      names.insert(names.end(), each.packages.begin(), each.packages.end());
  }
  return names;
}

}  // namespace

std::vector<Dependency> held_pins(const Input& input) {
  if (input.previous == nullptr) return {};
  const RequestChange change = change_of(input);
  if (change.changes_platform()) return {};
  const Strings asked = asked_to_move(input, change);
  std::vector<Dependency> pins;
  bool holds_a_package = false;
  for (const std::string& name : input.manifest.names.held) {
    const Record* record = input.previous->provider_of(name);
    // A base changes by itself, and envctl only follows.
    if (record == nullptr || record->source() == Source::base) continue;
    const auto names_it = [&](const std::string& each) {
      return record->version_as(each) != nullptr;
    };
    if (std::ranges::any_of(asked, names_it)) continue;
    const bool is_package = input.manifest.is_on_indexes(name);
    if (is_package && change.added.has(Request::Kind::exclude_newer)) continue;
    holds_a_package |= is_package;
    pins.push_back(
        {{.name = name, .versions = Specifier::parse("==" + record->version_as(name)->str())},
         "the lock holds it"});
  }
  // CUDA follows torch.
  if (!holds_a_package) {
    std::erase_if(pins, [](const Dependency& pin) { return pin.requirement.name == solve::kCuda; });
  }
  return pins;
}

std::optional<Error> refusal_to_move(const Input& input, const std::vector<Dependency>& pins,
                                     const Lock& lock, const Error& cause) {
  Strings changes, words;
  for (const Requirement& each : change_of(input).added.requirements())
    words.push_back(shell_quote(each.str()));
  for (const Dependency& pin : pins) {
    const std::string& name = pin.requirement.name;
    const auto version = lock.version_of(name);
    if (!version || pin.requirement.versions.contains(*version)) continue;
    changes.push_back(fmt::format("{} {} with {}", name, input.previous->version_of(name)->str(),
                                  version->str()));
    const bool is_package = input.manifest.is_on_indexes(name);
    words.push_back(shell_quote(
        fmt::format("{}=={}", name, is_package ? version->str() : version->leading(2) + ".*")));
  }
  if (changes.empty()) return std::nullopt;
  return Error("this would replace {}, so nothing was changed; with the stack held as it is, {}",
               fmt::join(changes, ", and "), cause.what())
      .hint("if you want that, say so: `envctl add {}`; what was compiled is then built again",
            fmt::join(words, " "));
}

}  // namespace envctl::resolve
