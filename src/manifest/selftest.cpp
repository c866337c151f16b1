#include "manifest/selftest.hpp"

#include "base/files.hpp"

namespace envctl {

SelfTest SelfTest::read(const Toml& table) {
  table.allow_only({"name", "needs", "device", "oldest-gpu", "collective", "script"});
  SelfTest test{.name = normalize_name(table.at("name").text()),
                .needs = table.list<Requirement>("needs"),
                .oldest_gpu = table.optional<Gpu>("oldest-gpu").value_or(Gpu()),
                .collective = table.boolean("collective"),
                .file = table.at("script").text()};
  if (!is_contained(test.file)) {
    throw table.at("script")
        .error("`script` must be a relative path with no `..`")
        .hint("write it from the top of the manifest");
  }
  const std::string device = lower(table.text("device"));
  if (device == "any") {
    test.device = Device::any;
  } else if (device == "cpu") {
    test.device = Device::cpu;
  } else if (device != "gpu" && !device.empty()) {
    throw table.at("device")
        .error(fmt::format("unknown device `{}`", device))
        .hint("write gpu, cpu or any");
  }
  return test;
}

}  // namespace envctl
