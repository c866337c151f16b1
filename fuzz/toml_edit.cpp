// Any project file that is accepted can be edited, and then says what it said but for the edit.
#include "base/toml_edit.hpp"

#include <cstdlib>

#include "project/project.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace envctl;
  const std::string text = decode_text({reinterpret_cast<const char*>(data), size});
  Project project;
  try {
    project = parse_project(text, "envctl.toml");
  } catch (const Error&) {
    return 0;
  }
  TomlEditor editor(text, "envctl.toml");
  editor.remove_items("packages",
                      [](const std::string& spec) { return Requirement::parse(spec).name == "a"; });
  editor.append_items("packages", {"x", "y"});
  editor.set("", "profile", "'p'");
  editor.set("target", "driver", "'535'");

  std::erase_if(project.packages, [](const Requirement& each) { return each.name == "a"; });
  for (const char* name : {"x", "y"}) project.packages.push_back(Requirement::parse(name));
  project.profile = "p";
  project.target.driver = Version::parse("535");
  if (parse_project(editor.text(), "envctl.toml").request() != project.request()) std::abort();
  return 0;
}
