#include "clients/uv_settings.hpp"

#include <fmt/chrono.h>

#include <array>
#include <ctime>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "spec/marker.hpp"

namespace envctl::clients {
namespace {

Strings as_pep508(const std::vector<Requirement>& requirements) {
  Strings specs;
  for (Requirement each : requirements) {
    each.versions = Specifier::parse(each.versions.pep440());
    each.url.clear();
    specs.push_back(each.str());
  }
  return specs;
}

std::string as_place(const std::string& url) {
  return contains(url, "://") ? url : absolute_path(expand_home(url)).native();
}

// uv takes the metadata from its settings, and so never opens the file.
std::string link_to(const KnownRelease& release) {
  return fmt::format("<a href=\"{}-{}-py3-none-any.whl#sha256={:064}\"></a>\n",
                     replace_all(release.name, "-", "_"), release.version.str(), 0);
}

// The index `first`, and the page `last.html`.
void write_given_releases(const IndexQuery& job, const Path& directory) {
  StringMap pages{{"last.html", ""}};
  for (const KnownRelease& each : job.known)
    pages[!each.is_from_pypi ? "first/" + each.name + "/index.html" : "last.html"] += link_to(each);
  remove_tree(directory / "first");
  make_folders(directory / "first");
  for (const auto& [name, page] : pages) write_file(directory / name, page);
}

Strings site_links(const PipSettings& pip) {
  Strings links = pip.words("find-links");
  std::ranges::transform(links, links.begin(), as_place);
  // pip passes over a directory that is not there, and uv would stop.
  std::erase_if(links, [](const std::string& each) {
    const std::string path = each.starts_with("file://") ? each.substr(7) : each;
    return !contains(path, "://") && !fs::exists(path);
  });
  return links;
}

void write_index(TomlWriter& out, std::string_view table, const std::string& url, bool is_flat) {
  out.array_table(table).text("url", url).text("format", is_flat ? "flat" : "");
}

void write_indexes(TomlWriter& out, const IndexQuery& job, const PipSettings& pip,
                   const Path& directory) {
  write_index(out, "index", (directory / "first").native(), false);
  out.assign("exclude-newer", "false");
  const auto is_main = [](const Index& each) {
    return each.packages.empty() && each.kind == Index::Kind::main;
  };
  for (const Index& each : job.indexes) {
    if (each.packages.empty() && !is_main(each))
      write_index(out, "index", each.url, each.kind == Index::Kind::find_links);
  }
  // Beside a flat index, uv no longer looks in `find-links` for a package that no index has.
  const auto is_flat = [](const Index& each) {
    return each.packages.empty() && each.kind == Index::Kind::find_links;
  };
  for (const std::string& url :
       std::ranges::any_of(job.indexes, is_flat) ? site_links(pip) : Strings())
    write_index(out, "index", url, true);
  const bool has_site_index = !pip.is_on("no-index");
  for (const std::string& url : has_site_index ? pip.words("extra-index-url") : Strings())
    write_index(out, "index", as_place(url), false);
  // With no index at all, uv would not look at `find-links` either.
  make_folders(directory / "empty");
  const auto main = std::ranges::find_if(job.indexes, is_main);
  const std::string url = main != job.indexes.end() ? main->url
                          : has_site_index          ? pip.text("index-url")
                                                    : (directory / "empty").native();
  if (url.empty()) return;
  write_index(out, "index", as_place(url), false);
  out.flag("default", true);
}

Strings listed_names(const PipSettings& pip, const std::string& key) {
  Strings names;
  for (const std::string& word : pip.words(key)) {
    for (const std::string_view name : split(word, ',')) {
      if (!name.empty()) names.emplace_back(name);
    }
  }
  return names;
}

// The earlier of the project's last day and pip's `uploaded-prior-to`, as uv takes them.
std::string upload_limit(const IndexQuery& job, const PipSettings& pip) {
  std::string own = job.exclude_newer.empty() ? "" : job.exclude_newer + "T23:59:59Z";
  std::string site = pip.text("uploaded-prior-to");
  const auto days =
      glob_match("P*D", site) ? parse_number(site.substr(1, site.size() - 2)) : std::nullopt;
  if (site.empty()) return own;
  // pip takes a time with no zone as local.
  std::tm time{.tm_isdst = -1};
  const char* rest = ::strptime(site.c_str(), "%F", &time);
  if (rest != nullptr && *rest != '\0') rest = ::strptime(rest + 1, "%T", &time);
  if (days || (rest != nullptr && *rest == '\0')) {
    site = fmt::format("{:%FT%TZ}",
                       fmt::gmtime(days ? std::time(nullptr) - static_cast<time_t>(*days) * 86400
                                        : std::mktime(&time)));
  }
  return own.empty() ? site : std::min(own, site);
}

std::string settings_of(const IndexQuery& job, const PipSettings& pip, const Path& directory) {
  Strings links = site_links(pip);
  const std::string limit = upload_limit(job, pip);
  // These have no dates, so with a last day the index must have them.
  if (limit.empty()) links.push_back((directory / "last.html").native());
  Strings wheels_only = listed_names(pip, "only-binary");
  wheels_only.insert(wheels_only.end(), job.wheels_only.begin(), job.wheels_only.end());
  const std::string keyring = pip.text("keyring-provider");

  TomlWriter out;
  // An index is used up before the next is tried, so no stranger's newer release beats a site's
  // own.
  out.text("index-strategy", "unsafe-first-match")
      .strings("find-links", links)
      .strings("allow-insecure-host", pip.words("trusted-host"))
      .flag("system-certs", certificate_bundle().has_value())
      .text("keyring-provider", keyring == "subprocess" || keyring == "import" ? "subprocess" : "")
      .text("prerelease", pip.is_on("pre") ? "allow" : "")
      .text("exclude-newer", limit);
  out.table("pip").strings("only-binary", wheels_only).flag("no-build-isolation", true);
  write_indexes(out, job, pip, directory);
  for (const KnownRelease& each : job.known) {
    std::set<std::string> extras;
    for (const Requirement& wanted : each.requirements) extras.merge(extras_in(wanted.marker));
    out.array_table("dependency-metadata")
        .text("name", each.name)
        .text("version", each.version.str())
        .strings("requires-dist", as_pep508(each.requirements))
        .strings("provides-extra", {extras.begin(), extras.end()});
  }
  return out.str();
}

std::string project_of(const IndexQuery& job) {
  TomlWriter out;
  out.table("project")
      .text("name", "envctl-request")
      .text("version", "0")
      .strings("dependencies", as_pep508(job.requirements));
  out.table("tool.uv.sources");
  for (const Index& index : job.indexes) {
    for (const std::string& name : index.packages) {
      if (contains(job.requirements, name, &Requirement::name))
        out.assign(name, toml_inline_table({{"index", index.name}}));
    }
  }
  for (const Index& index : job.indexes) {
    if (index.packages.empty()) continue;
    write_index(out, "tool.uv.index", index.url, index.kind == Index::Kind::find_links);
    out.text("name", index.name).flag("explicit", true);
  }
  return out.str();
}

std::string preferences_of(const IndexQuery& job) {
  TomlWriter out;
  out.text("lock-version", "1.0").text("created-by", "envctl");
  if (job.preferred.empty()) out.assign("packages", "[]");
  for (const auto& [name, version] : job.preferred) {
    const Index* index = index_of(job.indexes, name);
    const std::string url = index == nullptr              ? ""
                            : contains(index->url, "://") ? without_credentials(index->url)
                                                          : "file://" + index->url;
    out.array_table("packages")
        .text("name", name)
        .text("version", version.str())
        .text("index", url);
  }
  return out.str();
}

}  // namespace

void write_uv_files(const IndexQuery& job, const PipSettings& pip, const Path& directory) {
  const auto write_lines = [&](const char* name, const Strings& lines) {
    write_file(directory / name, fmt::format("{}\n", fmt::join(lines, "\n")));
  };
  write_given_releases(job, directory);
  write_file(directory / "uv.toml", settings_of(job, pip, directory), 0600);
  write_file(directory / "pyproject.toml", project_of(job), 0600);
  write_file(directory / "pylock.toml", preferences_of(job), 0600);
  write_lines("constraints.txt", as_pep508(job.constraints));
  write_lines("overrides.txt", as_pep508(job.overrides));
  write_lines("excludes.txt", job.excluded);
}

Variables uv_variables(const PipSettings& pip) {
  Variables variables = current_variables();
  // pip fetches the files, so settings that only uv knows would lock what cannot be had.
  std::erase_if(variables, [](const auto& each) { return each.first.starts_with("UV_"); });
  const auto set = [&](const char* name, const std::string& value) {
    if (!value.empty()) variables[name] = value;
  };
  for (const char* name : {"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"})
    set("SSL_CERT_FILE", variable(name).value_or(""));
  const std::string certificates = expand_home(pip.text("cert")).native();
  set(is_folder(certificates) ? "SSL_CERT_DIR" : "SSL_CERT_FILE", certificates);
  set("SSL_CLIENT_CERT", expand_home(pip.text("client-cert")).native());
  for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"})
    set(name, pip.text("proxy"));
  const uint64_t seconds = parse_number(split_once(pip.text("timeout"), ".").first).value_or(0);
  set("UV_HTTP_TIMEOUT", seconds > 0 ? std::to_string(seconds) : "");
  set("UV_HTTP_RETRIES", parse_number(pip.text("retries")) ? pip.text("retries") : "");
  variables["UV_NO_WRAP"] = "1";
  return variables;
}

std::string indexes_key(const IndexQuery& job, const PipSettings& pip) {
  std::string text = fmt::format("{} {} {}", pip.text("index-url"), pip.text("extra-index-url"),
                                 pip.text("find-links"));
  for (const Index& each : job.indexes) text += "\n" + each.str();
  return sha256(text).substr(0, 16);
}

}  // namespace envctl::clients
