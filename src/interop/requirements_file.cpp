#include <array>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "interop/package_list.hpp"

namespace envctl {
namespace {

constexpr size_t kMostIncludedFiles = 200;

constexpr std::array kIndexOptions{"-i", "--index-url", "--extra-index-url", "-f", "--find-links"};
// How pip finds and builds files is the site's business, and is set in pip's own configuration.
constexpr std::array kSiteOptions{"--trusted-host",       "--pre",
                                  "--prefer-binary",      "--use-feature",
                                  "--no-build-isolation", "--no-cache-dir"};
// Without these, other files would be installed than the list means.
constexpr std::array kRefusedOptions{"--no-index",       "--only-binary",   "--no-binary",
                                     "--no-deps",        "--global-option", "--install-option",
                                     "--config-settings"};

bool is_one_of(std::span<const char* const> names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

// Where `mark` first starts a word; the end if it never does.
size_t find_word(std::string_view line, std::string_view mark) {
  for (size_t at = line.find(mark); at != std::string_view::npos; at = line.find(mark, at + 1)) {
    if (at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t') return at;
  }
  return line.size();
}

// `--name=value`, `--name value`, `-x value` or `-xvalue`.
std::pair<std::string_view, std::string_view> split_option(std::string_view text) {
  const size_t end = std::min(text.starts_with("--") ? text.find_first_of("= \t") : 2, text.size());
  std::string_view value = trim(text.substr(end));
  if (value.starts_with('=')) value = trim(value.substr(1));
  if (value.size() >= 2 && value.front() == value.back() && contains("'\"", value.substr(0, 1))) {
    value = value.substr(1, value.size() - 2);
  }
  return {text.substr(0, end), value};
}

class RequirementsReader {
 public:
  RequirementsReader(const TextSource& source, PackageList& list, Path paths_from)
      : source_(source), list_(list), paths_from_(std::move(paths_from)) {}

  void read(const Path& origin) {
    const std::string text = source_(origin);
    open_.push_back(absolute_path(origin));
    std::string joined;
    size_t number = 0, first = 1;
    const auto finish = [&] {
      read_line(std::exchange(joined, {}), fmt::format("{}:{}", origin, first),
                origin.parent_path());
      first = number + 1;
    };
    for (std::string_view line : split_lines(text)) {
      ++number;
      line = line.substr(0, find_word(line, "#"));
      const bool continues = trim(line).ends_with('\\');
      joined += continues ? line.substr(0, line.rfind('\\')) : line;
      if (!continues) finish();
    }
    finish();
    open_.pop_back();
  }

  void read_line(std::string_view line, const std::string& place, const Path& folder) {
    // Text that was copied from a web page has no-break spaces.
    const std::string plain = replace_all(line, "\u00a0", " ");
    line = trim(std::string_view(plain).substr(0, find_word(plain, "#")));
    // The `pip:` part of an environment.yml is often pasted as it is.
    if (line.starts_with("- ")) line = trim(line.substr(2));
    if (line.empty() || line == "pip:") return;
    with_context(place, [&] {
      line.starts_with('-') ? read_option(line, place, folder) : read_item(line, place, false);
    });
  }

 private:
  void read_option(std::string_view line, const std::string& place, const Path& folder) {
    const auto [name, value] = split_option(line);
    if (name == "-r" || name == "--requirement") {
      include(fs::absolute(std::string(value), absolute_path(folder / ".")), constraining_);
    } else if (name == "-c" || name == "--constraint") {
      include(fs::absolute(std::string(value), absolute_path(folder / ".")), true);
    } else if (name == "-e" || name == "--editable") {
      read_item(value, place, true);
    } else if (is_one_of(kIndexOptions, name)) {
      read_index(name, value, folder);
    } else if (name != "--require-hashes") {
      pass_over(name, place);
    }
  }

  void include(const Path& file, bool constraining) {
    if (contains(file.native(), "://")) {
      throw Error("a file cannot be included by its address")
          .hint("download it, and name its path");
    }
    if (contains(open_, absolute_path(file))) throw Error("`{}` includes itself", file);
    if (++included_ > kMostIncludedFiles) {
      throw Error("more than {} files are included", kMostIncludedFiles);
    }
    const bool outer = std::exchange(constraining_, constraining);
    read(absolute_path(file));
    constraining_ = outer;
  }

  // An index for one build ends in that build's label, as in `…/whl/cu121`.
  void read_index(std::string_view option, std::string_view address, const Path& folder) {
    if (address.empty()) throw Error("`{}` names no index", option);
    const std::string bare = without_credentials(address);
    const auto parts = split(bare, '/');
    const auto label = std::ranges::find_if(parts, is_flavour);
    Index index{.name = "local", .url = std::string(address)};
    if (label != parts.end()) {
      index.name = list_.flavour = *label;
    } else if (contains(bare, "://") && !parts[2].empty()) {
      index.name = normalize_name(split_once(parts[2], ":").first);
      std::erase_if(index.name, [](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '-';
      });
    }
    if (option == "-i" || option == "--index-url") index.kind = Index::Kind::main;
    if (option == "-f" || option == "--find-links") index.kind = Index::Kind::find_links;
    // As in pip, a directory beside the file goes before one in the current directory.
    const Path beside = fs::absolute(index.url, absolute_path(folder / "."));
    if (!contains(address, "://") && fs::exists(beside))
      index.url = beside.lexically_relative(fs::current_path()).native();
    list_.indexes.push_back(std::move(index));
  }

  void pass_over(std::string_view option, const std::string& place) {
    if (is_one_of(kRefusedOptions, option)) {
      throw Error("envctl cannot honour `{}` in a list", option)
          .hint(
              "take it out; PIP_NO_INDEX and PIP_ONLY_BINARY are obeyed, `--override` loosens "
              "a dependency, and `[build.NAME]` in envctl.toml changes a build");
    }
    if (!is_one_of(kSiteOptions, option)) {
      const Strings known{"--requirement", "--constraint", "--editable",       "--hash",
                          "--index-url",   "--find-links", "--extra-index-url"};
      const auto near = closest(option, known);
      throw Error("`{}` is not an option of a requirements file", option.substr(0, 40))
          .hint("{}", near ? fmt::format("did you mean `{}`?", *near) : "remove it");
    }
    list_.remarks.push_back(fmt::format(
        "{}: `{}` is left out; if it is needed, set it in pip's own configuration", place, option));
  }

  void read_item(std::string_view line, const std::string& place, bool editable) {
    const size_t options = find_word(line, "--");
    PackageList::Item item{.text = std::string(trim(line.substr(0, options))),
                           .place = place,
                           .editable = editable,
                           .folder = paths_from_};
    if (item.text.empty()) throw Error("it names no package");
    if (contains(item.text, "${")) {
      throw Error("variables are not expanded, since the project file would keep their values")
          .hint("give git its credentials through ssh or a credential helper");
    }
    for (std::string_view rest = line.substr(options); !rest.empty();) {
      const size_t next = 2 + find_word(rest.substr(2), "--");
      const auto [name, value] = split_option(rest.substr(0, next));
      name == "--hash" ? add_hash(item, value) : pass_over(name, place);
      rest.remove_prefix(next);
    }
    (constraining_ ? list_.constraints : list_.items).push_back(std::move(item));
  }

  static void add_hash(PackageList::Item& item, std::string_view value) {
    const std::string hash = lower(value);
    const auto [algorithm, digest] = split_once(hash, ":");
    if (algorithm != "sha256" || !is_sha256(digest)) {
      throw Error("`{}` is not a SHA-256", value.substr(0, 80))
          .hint("write `--hash=sha256:` and 64 hex digits");
    }
    item.hashes.emplace_back(digest);
  }

  const TextSource& source_;
  PackageList& list_;
  Path paths_from_;
  std::vector<Path> open_;
  size_t included_ = 0;
  bool constraining_ = false;
};

}  // namespace

bool is_flavour(std::string_view label) {
  return label == "cpu" ||
         (label.size() > 3 && label.starts_with("cu") && parse_number(label.substr(2)).has_value());
}

void read_requirements(const Path& file, const TextSource& source, PackageList& list) {
  // As in pip, includes are relative to their file, and packages' paths to the current folder.
  RequirementsReader(source, list, {}).read(file);
}

void read_requirement_line(std::string_view line, const std::string& place, const Path& folder,
                           const TextSource& source, PackageList& list) {
  RequirementsReader(source, list, folder).read_line(line, place, folder);
}

}  // namespace envctl
