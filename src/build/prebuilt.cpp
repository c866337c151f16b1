#include "build/prebuilt.hpp"

#include "base/hash.hpp"
#include "base/variables.hpp"
#include "fetch/fetch.hpp"
#include "spec/wheel.hpp"

namespace envctl::build {
namespace {

// Unset if the lock lacks what the placeholder speaks of.
std::optional<std::string> pattern_value(std::string_view name, const Lock& lock,
                                         const Record& record) {
  if (name == "version") return record.version.str();
  if (name == "arch") return std::string(names_of(lock.arch()).machine);
  if (name == "cxx-abi") {
    const auto abi = lock.version_of(name);
    return abi ? std::optional(abi->part(0) != 0 ? "TRUE" : "FALSE") : std::nullopt;
  }
  if (!name.ends_with("-major") && !name.ends_with("-minor")) {
    throw Error("unknown placeholder `{{{}}}` in the `prebuilt` of {}", name, record.label())
        .hint("the placeholders are version, arch, cxx-abi, NAME-major and NAME-minor");
  }
  const auto version = lock.version_of(name.substr(0, name.rfind('-')));
  if (!version) return std::nullopt;
  return std::to_string(version->part(name.ends_with("-major") ? 0 : 1));
}

}  // namespace

std::vector<PrebuiltWheel> prebuilt_candidates(const Lock& lock, const Record& record) {
  if (!record.recipe || record.source() == Source::path || lock.builds.contains(record.name))
    return {};
  std::vector<PrebuiltWheel> wheels;
  for (const std::string& file : record.recipe->prebuilt.files) {
    bool is_whole = true;
    const auto value_of = [&](std::string_view name) {
      const auto value = pattern_value(name, lock, record);
      is_whole &= value.has_value();
      return value.value_or("");
    };
    PrebuiltWheel wheel{fill_pattern(record.recipe->prebuilt.url, value_of),
                        fill_pattern(file, value_of)};
    if (is_whole && !contains(wheels, wheel.file, &PrebuiltWheel::file)) wheels.push_back(wheel);
  }
  return wheels;
}

bool may_download_prebuilt(const fetch::Options& options) {
  return !options.offline && variable("ENVCTL_PREBUILT") != "0";
}

bool download_prebuilt(const PrebuiltWheel& wheel, const Path& destination,
                       const Context& context) {
  bool found = fetch::copy_from_mirror(prebuilt_name(wheel), destination, context.fetch);
  if (!found && may_download_prebuilt(context.fetch)) {
    const Step step(context.reporter, "Looking for " + wheel.file, 0);
    fetch::Options makers = context.fetch;
    makers.mirror = wheel.url;
    try {
      found = fetch::copy_from_mirror(wheel.file, destination, makers);
    } catch (const Error& error) {
      if (error.code() == ENOSPC || error.code() == EDQUOT) throw;
      context.reporter.warn(
          fmt::format("{}; with ENVCTL_PREBUILT=0 envctl does not try", error.what()));
    }
  }
  if (!found || wheel.sha256.empty() || sha256_file(destination) == wheel.sha256) return found;
  remove_tree(destination);
  throw Error("`{}` does not match its locked hash", wheel.file)
      .hint("if you trust the new file, lock it with `envctl update {}`",
            WheelName::parse(wheel.file).name);
}

std::optional<store::Entry> fetch_prebuilt(PrebuiltWheel& wheel, const Context& context) {
  if (!wheel.sha256.empty()) {
    if (auto entry = context.store.find(wheel.sha256)) return entry;
  }
  const TempFolder scratch = context.store.scratch();
  const Path file = scratch.path() / wheel.file;
  if (!download_prebuilt(wheel, file, context)) return std::nullopt;
  if (wheel.sha256.empty()) wheel.sha256 = sha256_file(file);
  return context.store.add_archive(wheel.sha256, file);
}

std::string prebuilt_name(const PrebuiltWheel& wheel) {
  return "prebuilt/" + wheel.file;
}

}  // namespace envctl::build
