// What an installed package's metadata says.
#include "check/inventory.hpp"
#include "spec/marker.hpp"

namespace envctl::check {

bool Package::meets(const Requirement& requirement) const {
  const auto version = Version::try_parse(distribution.version);
  return requirement.name == distribution.name && version &&
         requirement.versions.contains(*version);
}

std::vector<Requirement> Package::requirements(const Interpreter& python) const {
  std::vector<Requirement> found;
  for (const std::string& text : distribution.requirements) {
    // Most are for extras, and parsing them all would be a good part of a check.
    if (contains(text, "extra ==")) continue;
    try {
      Requirement requirement = Requirement::parse(text);
      if (marker_holds(requirement.marker, python)) found.push_back(std::move(requirement));
    } catch (const Error&) {
      continue;  // Old packages hold requirements that no installer reads today.
    }
  }
  return found;
}

bool Package::is_of_system() const {
  return site->folder.native().starts_with("/usr/lib") &&
         !contains(Strings{"pip", "uv"}, distribution.read_installer());
}

}  // namespace envctl::check
