#include "manifest/rule.hpp"

namespace envctl {
namespace {

std::string fill_in(std::string_view pattern, const Version& version) {
  std::string text = replace_all(pattern, "{version}", version.without_local().str());
  text = replace_all(text, "{major}", std::to_string(version.part(0)));
  return replace_all(text, "{minor}", std::to_string(version.part(1)));
}

}  // namespace

Rule Rule::read(const Toml& table) {
  table.allow_only({"match", "versions", "build", "file", "local", "source", "reason", "depends",
                    "constrains", "prefers", "provides", "drop", "ignore", "notice", "on-request",
                    "layout"});
  Rule rule;
  for (const Toml& name : table.at("match").items()) rule.names_.push_back(lower(name.text()));
  rule.versions_ = table.optional<Specifier>("versions").value_or(Specifier());
  rule.build_ = table.text("build");
  rule.file_ = table.text("file");
  rule.locals_ = table.strings("local");
  rule.sources_ = table.strings("source");
  rule.reason_ = table.text("reason");
  rule.depends_ = table.strings("depends");
  rule.constrains_ = table.strings("constrains");
  rule.prefers_ = table.strings("prefers");
  rule.provides_ = table.strings("provides");
  rule.drop_ = table.strings("drop");
  rule.ignore_ = table.strings("ignore");
  rule.notice_ = table.text("notice");
  rule.on_request_ = table.boolean("on-request");
  rule.place_ = table.place();
  if (const Toml* layout = table.find("layout")) rule.layout_ = read_layout(*layout);

  if (rule.reason_.empty() &&
      !(rule.depends_.empty() && rule.constrains_.empty() && rule.prefers_.empty())) {
    throw table.error("a rule that restricts the solver needs a `reason`")
        .hint("say why, in words that can be quoted in a conflict");
  }
  for (const std::string& fact : rule.ignore_) {
    if (contains(Strings{"glibc", "gpu-code", "sonames"}, fact)) continue;
    throw table.at("ignore")
        .error(fmt::format("`{}` is not a measured fact", fact))
        .hint("write glibc, gpu-code or sonames");
  }
  return rule;
}

const Version* Rule::matched_version(const Record& record) const {
  if (!sources_.empty() && !contains(sources_, source_name(record.source()))) return nullptr;
  if (!build_.empty() && !glob_match(build_, record.build)) return nullptr;
  if (!file_.empty() && !glob_match(file_, record.file)) return nullptr;
  if (!locals_.empty() && !glob_match_any(locals_, record.version.local())) return nullptr;
  if (glob_match_any(names_, record.key())) return &record.version;
  for (const Capability& capability : record.provides) {
    if (contains(names_, capability.name)) return &capability.version;
  }
  return nullptr;
}

Strings Rule::may_provide(const Strings& names) const {
  if (provides_.empty()) return {};
  const auto matches = [&](const std::string& name) { return glob_match_any(names_, name); };
  if (std::ranges::none_of(names, matches)) return {};
  Strings provided;
  for (const std::string& each : provides_)
    provided.emplace_back(split_once(trim(each), " ").first);
  return provided;
}

Dependency Rule::dependency_for(const std::string& spec, const Version& version) const {
  std::string scope = versions_.str();
  if (contains(spec, "{major}")) scope = fmt::format("=={}.*", version.leading(1));
  if (contains(spec, "{minor}")) scope = fmt::format("=={}.*", version.leading(2));
  if (contains(spec, "{version}")) scope = "==" + version.without_local().str();
  return {Requirement::parse(fill_in(spec, version)), reason_, Specifier::parse(scope)};
}

std::vector<Dependency> Rule::preferences_of(const Record& record) const {
  const Version* matched = prefers_.empty() ? nullptr : matched_version(record);
  if (matched == nullptr || !versions_.contains(*matched)) return {};
  std::vector<Dependency> preferences;
  for (const std::string& spec : prefers_)
    preferences.push_back(with_context(place_, [&] { return dependency_for(spec, *matched); }));
  return preferences;
}

void Rule::apply(Record& record) const {
  const Version* matched = matched_version(record);
  if (matched == nullptr || !versions_.contains(*matched)) return;
  const Version version = *matched;  // A copy, since `provides` may move below.

  const auto dropped = [&](const Dependency& d) {
    return glob_match_any(drop_, d.requirement.name);
  };
  std::erase_if(record.depends, dropped);
  std::erase_if(record.constrains, dropped);
  with_context(place_, [&] {
    for (const std::string& spec : depends_) {
      record.depends.push_back(dependency_for(spec, version));
    }
    for (const std::string& spec : constrains_) {
      record.constrains.push_back(dependency_for(spec, version));
    }
    for (const std::string& capability : provides_) {
      record.provides.push_back(Capability::parse(fill_in(capability, version)));
    }
  });
  if (contains(ignore_, "glibc")) record.glibc.reset();
  if (contains(ignore_, "gpu-code")) record.gpu_code.clear();
  if (contains(ignore_, "sonames")) record.sonames.clear();
  if (!notice_.empty()) record.notice = notice_;
  record.on_request |= on_request_;
  if (layout_) record.layout.merge(*layout_);
}

}  // namespace envctl
