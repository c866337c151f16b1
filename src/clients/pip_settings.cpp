#include "clients/pip_settings.hpp"

#include <unistd.h>

#include "base/files.hpp"
#include "base/process.hpp"

namespace envctl::clients {
namespace {

using Sections = std::map<std::string, StringMap>;

std::string option_name(std::string_view key) {
  if (key.starts_with("--")) key.remove_prefix(2);
  const std::string name = replace_all(lower(key), "_", "-");
  return name == "default-timeout" ? "timeout" : name == "pypi-url" ? "index-url" : name;
}

// An indented line goes on with the value above it.
void read_ini(std::string_view text, Sections& sections) {
  StringMap* section = nullptr;
  std::string* value = nullptr;
  size_t key_indent = 0;
  for (const std::string_view whole : split_lines(text)) {
    const std::string_view line = trim(whole);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    const size_t indent = whole.find_first_not_of(" \t");
    const size_t mark = line.find_first_of("=:");
    if (value != nullptr && indent > key_indent) {
      value->append("\n").append(line);
    } else if (line.starts_with('[')) {
      section = &sections[std::string(split_once(line.substr(1), "]").first)];
      value = nullptr;
    } else if (section != nullptr && mark != std::string_view::npos) {
      value = &(*section)[option_name(trim(line.substr(0, mark)))];
      *value = trim(line.substr(mark + 1));
      key_indent = indent;
    }
  }
}

// Later ones win.
std::vector<Path> pip_configuration_files() {
  const auto named = variable("PIP_CONFIG_FILE");
  if (named == "/dev/null") return {};
  std::vector<Path> files;
  const std::string shared = variable("XDG_CONFIG_DIRS").value_or("/etc/xdg");
  for (const std::string_view each : split(shared, ':'))
    files.push_back(Path(std::string(each)) / "pip/pip.conf");
  files.emplace_back("/etc/pip.conf");
  if (!named || !is_file(*named)) {
    files.push_back(expand_home("~/.pip/pip.conf"));
    files.push_back(expand_home(variable("XDG_CONFIG_HOME").value_or("~/.config")) /
                    "pip/pip.conf");
  }
  auto pip = find_program("pip3");
  if (!pip) pip = find_program("pip");
  if (pip) files.push_back(pip->parent_path().parent_path() / "pip.conf");
  if (named) files.emplace_back(*named);
  return files;
}

}  // namespace

PipSettings PipSettings::of_site() {
  Sections sections;
  for (const Path& file : pip_configuration_files()) {
    if (is_file(file) && ::access(file.c_str(), R_OK) == 0) read_ini(read_text(file), sections);
  }
  PipSettings settings;
  for (const char* section : {"global", "download", "install"}) {
    for (auto& [key, value] : sections[section]) settings.values_[key] = std::move(value);
  }
  for (auto& [name, value] : current_variables()) {
    if (name.starts_with("PIP_") && !value.empty())
      settings.values_[option_name(name.substr(4))] = std::move(value);
  }
  return settings;
}

std::string PipSettings::text(const std::string& key) const {
  const auto found = values_.find(key);
  return found != values_.end() ? std::string(trim(found->second)) : "";
}

Strings PipSettings::words(const std::string& key) const {
  const std::string whole = replace_all(text(key), "\n", " ");
  const auto found = split_words(whole);
  return {found.begin(), found.end()};
}

std::string PipSettings::origin(const std::string& key) const {
  for (const auto& [name, value] : current_variables()) {
    if (name.starts_with("PIP_") && option_name(name.substr(4)) == key && !value.empty())
      return name;
  }
  Path last;
  for (const Path& file : pip_configuration_files()) {
    if (is_file(file) && ::access(file.c_str(), R_OK) == 0 &&
        contains(read_text(file), words(key).front()))
      last = file;
  }
  return fmt::format("`{}` in `{}`", key, last);
}

bool PipSettings::is_on(const std::string& key) const {
  return contains(Strings{"1", "true", "yes", "on", "y", "t"}, lower(text(key)));
}

std::optional<std::string> certificate_bundle() {
  for (const char* name : {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (auto path = variable(name)) return path;
  }
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (is_file(path)) return path;
  }
  return std::nullopt;
}

}  // namespace envctl::clients
