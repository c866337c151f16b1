// Where one package is built: a temporary generation, a folder to work in, and clean variables.
#pragma once

#include <span>
#include <string>

#include "base/variables.hpp"
#include "build/context.hpp"
#include "env/materialize.hpp"
#include "host/sandbox.hpp"

namespace envctl::build {

class Workshop {
 public:
  /// Installs `packages` for the build of `record`, and starts its log afresh.
  Workshop(const Lock& lock, const Record& record, std::span<const env::Package> packages,
           const Context& context, Path log);

  /// Empty at first, but for HOME and TMPDIR.
  const Path& folder() const { return work_.path(); }
  /// Where the source is to be built.
  const Path& source() const { return source_; }
  const Path& generation() const { return generation_; }
  /// The generation as its programs name it, which differs if its path has spaces.
  const std::string& prefix() const { return values_.at("prefix"); }
  /// Site-packages, relative to a generation.
  const std::string& site() const { return site_; }
  const Path& log() const { return log_; }

  /// The text with its placeholders filled in.
  std::string fill(std::string_view text) const;
  /// Runs one step in a folder of the source, with no GPU and no network. `title` names it in the
  /// error. All code that comes with a source starts here.
  void run(std::string_view title, const Strings& argv, const std::string& within,
           const StringMap& variables = {}) const;

 private:
  std::string ask(const Strings& argv) const;
  void enter_generation(const Lock& lock);
  void describe_target(const Lock& lock);

  TempFolder work_;
  TempFolder scratch_;
  Path source_;
  Path generation_;
  Path log_;
  std::string site_;
  Variables variables_;
  StringMap values_;
  host::Sandbox sandbox_;
};

}  // namespace envctl::build
