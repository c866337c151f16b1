#include "clients/sdist_hook.hpp"

#include "base/embedded.hpp"
#include "base/files.hpp"

namespace envctl {

std::span<const EmbeddedFile> sdist_hook_files();

std::string clients::leave_sdists_unrun(Command& pip, const Path& folder) {
  write_file(folder / "sitecustomize.py", sdist_hook_files().front().bytes());
  if (!pip.variables) pip.variables = current_variables();
  std::string& path = (*pip.variables)["PYTHONPATH"];
  path = path.empty() ? folder.native() : folder.native() + ":" + path;
  (*pip.variables)["PIP_USE_PEP517"] = "1";
  return "--no-build-isolation";
}

}  // namespace envctl
