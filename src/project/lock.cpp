#include "project/lock.hpp"

#include "base/files.hpp"

namespace envctl {
namespace {

Repairs read_repairs(const Toml& file) {
  Repairs repairs;
  for (const Toml& table : file.items("repair")) {
    table.allow_only({"add", "hold-back", "for", "reason", "found-by"});
    const bool adds = table.find("add") != nullptr;
    repairs.push_back({adds ? Repair::Kind::add : Repair::Kind::hold_back,
                       table.at(adds ? "add" : "hold-back").as<Requirement>(), table.text("for"),
                       table.text("reason"), table.text("found-by") == "try"});
  }
  return repairs;
}

}  // namespace

const Record* Lock::provider_of(std::string_view name) const {
  const auto found = std::ranges::find_if(
      packages, [&](const Record& record) { return record.version_as(name) != nullptr; });
  return found != packages.end() ? &*found : nullptr;
}

const Record* Lock::supplier_of(std::string_view name) const {
  if (const Record* record = provider_of(name)) return record;
  const auto stand_in = std::ranges::find_if(
      packages, [&](const Record& each) { return contains(each.replaces, name); });
  return stand_in != packages.end() ? &*stand_in : nullptr;
}

std::vector<const Record*> Lock::closure_of(Strings names) const {
  std::vector<const Record*> records;
  while (!names.empty()) {
    const Record* record = supplier_of(names.back());
    names.pop_back();
    if (record == nullptr || contains(records, record)) continue;
    records.push_back(record);
    for (const Dependency& each : record->depends) names.push_back(each.requirement.name);
  }
  return records;
}

std::optional<Version> Lock::version_of(std::string_view name) const {
  const Record* record = provider_of(name);
  return record != nullptr ? std::optional(*record->version_as(name)) : std::nullopt;
}

Interpreter Lock::interpreter() const {
  return {version_of("python").value_or(Version()), arch()};
}

BuildSettings Lock::build_settings(const Record& record) const {
  const auto found = builds.find(record.name);
  return found != builds.end() ? found->second : BuildSettings();
}

std::string Lock::revision_of(const Checkout& checkout) const {
  return fill_pattern(checkout.revision, [&](std::string_view package) {
    return version_of(package).value_or(Version()).without_local().str();
  });
}

Strings Lock::flags_for(const Checkout& checkout) const {
  const auto is_locked = [&](const std::string& each) { return provider_of(each) != nullptr; };
  Strings needed;
  for (const auto& [without, words] : checkout.flags) {
    if (std::ranges::none_of(without, is_locked))
      needed.insert(needed.end(), words.begin(), words.end());
  }
  return needed;
}

Lock parse_lock(std::string_view text, const Path& origin) {
  const Toml file = Toml::parse(text, origin.native());
  file.require_format(kLockFormat);
  file.allow_only({"format", "request", "least-driver", "least-glibc", "base", "target", "package",
                   "build", "repair", "patch"});
  Lock lock{.request = Request(file.strings("request")),
            .target = read_target(file.at("target")),
            .least_driver = file.optional<Version>("least-driver"),
            .least_glibc = file.optional<Version>("least-glibc"),
            .base = file.text("base"),
            .builds = read_build_settings(file),
            .repairs = read_repairs(file),
            .format = std::max<uint64_t>(file.number("format"), 1)};
  for (const Toml& table : file.items("patch")) {
    table.allow_only({"package", "lines"});
    lock.patches[table.at("package").text()] =
        fmt::format("{}\n", fmt::join(table.strings("lines"), "\n"));
  }
  for (const Toml& package : file.at("package").items())
    lock.packages.push_back(read_record(package));
  return lock;
}

Lock read_lock(const Path& path) {
  return parse_lock(read_text(path), path);
}

std::string format_lock(const Lock& lock) {
  TomlWriter out;
  out.comment(
         "Written by envctl. Commit it; to change it, edit envctl.toml or run `envctl update`.")
      .number("format", lock.format)
      .strings("request", lock.request.lines())
      .text("least-driver", lock.least_driver ? lock.least_driver->str() : "")
      .text("least-glibc", lock.least_glibc ? lock.least_glibc->str() : "")
      .text("base", lock.base.native());
  Target target = lock.target;
  if (lock.arch() == Arch::x86_64) target.arch.reset();
  write_target(out.table("target"), target);
  write_build_settings(out, lock.builds);
  for (const auto& [kind, requirement, mends, reason, is_lasting] : lock.repairs) {
    out.array_table("repair")
        .text(kind == Repair::Kind::add ? "add" : "hold-back", requirement.str())
        .text("for", mends)
        .text("reason", reason)
        .text("found-by", is_lasting ? "try" : "");
  }
  for (const auto& [name, text] : lock.patches) {
    const auto lines = split(text, '\n');
    out.array_table("patch")
        .text("package", name)
        .strings("lines", Strings(lines.begin(), lines.end() - 1));
  }
  for (const Record& record : lock.packages) write_record(out, record);
  return out.str();
}

}  // namespace envctl
