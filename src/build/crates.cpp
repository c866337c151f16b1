#include "build/crates.hpp"

#include "base/hash.hpp"
#include "base/url.hpp"

namespace envctl::build {
namespace {

constexpr std::string_view kVendorMark = "{vendor}";

void vendor_into(const Path& folder, const Record& record, const BuildEnvironment& environment,
                 const Context& context) {
  const Path vendor = folder / "vendor";
  Strings argv{"cargo", "vendor", "--respect-source-config", vendor.native()};
  for (const char* option = "--manifest-path"; const std::string& file : record.recipe->crates) {
    argv.insert(argv.end(),
                {std::exchange(option, "--sync"), (environment.source() / file).native()});
  }
  if (context.fetch.offline) argv.emplace_back("--offline");
  Command cargo = environment.command(argv);
  cargo.variables = current_variables();
  // A `.cargo/config.toml` of the source could name programs to run, and cargo would read it there.
  cargo.folder = "/";
  cargo.supervised = true;
  const Outcome outcome = run(cargo);
  if (!outcome.ok()) {
    throw Error("cargo cannot fetch its crates{}", quote_tail(redact(outcome.err)))
        .hint(
            "build it on a node that has the network, or name the site's registry in "
            "`~/.cargo/config.toml`; `envctl mirror` saves the result for other nodes")
        .with_kind(Error::Kind::outage);
  }
  // cargo prints the settings that make it use the copies.
  write_file(folder / "config.toml", replace_all(outcome.out, vendor.native(), kVendorMark));
}

}  // namespace

void vendor_crates(const Record& record, BuildEnvironment& environment, const Context& context) {
  if (record.recipe->crates.empty()) return;
  const std::string inputs =
      fmt::format("{} {}", record.sha256, fmt::join(record.recipe->crates, " "));
  const store::Entry crates =
      context.store.produce("crates-" + sha256(inputs), [&](const Path& to) {
        context.reporter.note(fmt::format("Fetching the crates of {}", record.name));
        vendor_into(to, record, environment, context);
      });
  environment.allow_reading(crates.root);
  write_file(environment.own_folder() / "home/.cargo/config.toml",
             replace_all(read_file(crates.root / "config.toml"), kVendorMark,
                         (crates.root / "vendor").native()) +
                 "\n[net]\noffline = true\n");
}

}  // namespace envctl::build
