// scenarios/world.toml as a manifest and providers, under the built-in rules.
#pragma once

#include "resolve/fake_providers.hpp"
#include "resolve/resolve.hpp"

namespace envctl::testing {

Path scenario_directory();

class World {
 public:
  World();

  /// `project` is the text of an envctl.toml.
  Lock resolve(const std::string& project, const Lock* previous = nullptr,
               resolve::Refresh refresh = {}, bool offline = false);

  Toml table;
  Manifest manifest;
  Strings notices;
  FakeProviders providers{table};
};

}  // namespace envctl::testing
