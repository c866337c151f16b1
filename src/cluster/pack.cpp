#include "cluster/pack.hpp"

#include <set>

#include "cluster/image.hpp"
#include "cluster/writer.hpp"
#include "env/habits.hpp"
#include "env/hints.hpp"
#include "env/patches.hpp"
#include "env/receipt.hpp"
#include "launch/config.hpp"
#include "launch/names.hpp"
#include "launch/project.hpp"
#include "store/entry.hpp"

namespace envctl::cluster {
namespace {

// By the launcher, by Python before it has hints, and by `importlib.metadata`.
bool is_read_at_start(const std::string& path) {
  static const Strings kGlobs{"envctl/*",        "**.pth",           "**/_envctl*",
                              "**/encodings/**", "**-info/METADATA", "**-info/entry_points.txt"};
  return glob_match_any(kGlobs, path);
}

/// The members of a generation's pack, and where their bytes come from.
class Contents {
 public:
  Contents(const env::Generation& generation, bool is_for_image)
      : root_(generation.root), listing_(env::read_listing(root_)) {
    add_text("format", read_file(root_.parent_path() / "format"));
    for (const std::string& folder : listing_.folders)
      add({Member::Kind::folder, packed_name(folder)});
    if (is_for_image) put_start_first();
    // The generation may hold the project's own text of it, with comments; the receipt has this
    // one.
    const std::string lock = format_lock(read_lock(generation.lock_file()));
    const uint64_t lock_hash = store::hash_content(lock);
    for (const env::Listing::File& file : listing_.files)
      file.hash == lock_hash ? add_text(packed_name(file.path), lock) : add_file(file);
    for (const auto& [path, text] : listing_.lists) add_text(packed_name(path), text);
    if (is_file(root_ / std::string(launch::kProjectPathFile)))
      add_text(packed_name(std::string(launch::kProjectPathFile)),
               launch::project_of(root_.native()));
    if (const auto name = read_file_if_exists(root_ / launch::kEnvironmentNameFile))
      add_text(packed_name(launch::kEnvironmentNameFile), *name);
    add_launchers();
    add_text(std::string(launch::kCurrentFile), fmt::format("{}\n", kPackedGeneration));
  }

  const std::vector<Member>& members() const { return members_; }

  void read(const TarLayout::Slice& slice) const {
    const Origin& origin = origins_[slice.member];
    if (origin.file == nullptr) {
      origin.text.copy(slice.bytes.data(), slice.bytes.size(), slice.offset);
    } else if (!read_sound(*origin.file, slice)) {
      throw Error("`{}` is missing or altered", root_ / origin.file->path)
          .hint("run `envctl verify --repair`");
    }
  }

 private:
  struct Origin {
    const env::Listing::File* file = nullptr;
    std::string text;
  };

  static std::string packed_name(const std::string& path) {
    return path.empty() ? kPackedGeneration : fmt::format("{}/{}", kPackedGeneration, path);
  }

  void add(Member member, const env::Listing::File* file = nullptr, std::string text = "") {
    members_.push_back(std::move(member));
    origins_.push_back({file, std::move(text)});
  }

  void add_text(const std::string& path, const std::string& text) {
    add({Member::Kind::file, path, text.size()}, nullptr, text);
  }

  // Equal files are linked, rather than those that are linked now, which differs between copies.
  void add_file(const env::Listing::File& file) {
    const auto [first, is_new] =
        firsts_.try_emplace({file.hash, file.size, file.executable}, members_.size());
    if (file.path == launch::kRunLauncher) launcher_ = first->second;
    if (!is_new && file.size != 0)
      return add({Member::Kind::link, packed_name(file.path), 0, first->second});
    add({file.executable ? Member::Kind::program : Member::Kind::file, packed_name(file.path),
         file.size},
        &file);
  }

  // The small files first, then the hints, and then the libraries, of which only parts are read.
  void put_start_first() {
    constexpr uint64_t kSmall = 256 << 10;
    const Strings first = env::files_read_at_start(root_);
    const std::set<std::string_view> libraries(first.begin(), first.end());
    const auto rank = [&](const env::Listing::File& file) {
      return libraries.contains(file.path) || is_read_at_start(file.path) ? file.size : UINT64_MAX;
    };
    const Path hints = root_ / launch::kHintsFolder;
    add({Member::Kind::folder, packed_name(launch::kHintsFolder)});
    std::ranges::stable_sort(listing_.files, {}, rank);
    auto place = std::ranges::upper_bound(listing_.files, kSmall, {}, rank);
    for (const std::string& name : env::list_hints(hints)) {
      const std::string path = fmt::format("{}/{}", launch::kHintsFolder, name);
      const MappedFile hint(hints / name);
      place = listing_.files.insert(place,
                                    {path, hint.bytes().size(), store::hash_content(hint.bytes())});
    }
  }

  void add_launchers() {
    add({Member::Kind::folder, "bin"});
    if (!contains(listing_.files, env::kActivateFile, &env::Listing::File::path))
      add_text(env::kActivateFile, std::string(env::activate_text()));
    for (const env::Listing::File& file : listing_.files) {
      if (file.executable && launch::folder_of(file.path) == "bin")
        add({Member::Kind::link, file.path, 0, launcher_});
    }
  }

  bool read_sound(const env::Listing::File& file, const TarLayout::Slice& slice) const {
    const Path path = root_ / file.path;
    const Fd in(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!in && errno != ENOENT) throw os_error("open", path);
    if (!in || file_size(in, path) != file.size) return false;
    read_at(in, slice.offset, slice.bytes, path);
    if (slice.bytes.size() == file.size)
      return store::hash_content({slice.bytes.data(), slice.bytes.size()}) == file.hash;
    // A file that spans frames is checked along with its last part, while it is still cached.
    return slice.offset + slice.bytes.size() < file.size ||
           store::hash_file_content(path) == file.hash;
  }

  Path root_;
  env::Listing listing_;
  std::vector<Member> members_;
  std::vector<Origin> origins_;
  std::map<std::tuple<uint64_t, uint64_t, bool>, size_t> firsts_;
  size_t launcher_ = 0;
};

Index needs_of(const env::Generation& generation, const Lock& lock) {
  const launch::ParsedConfig parsed = launch::read_config(generation.root.native());
  if (!parsed.error.empty()) throw Error("{}", parsed.error).hint("run `envctl verify --repair`");
  const launch::Config& config = parsed.config;
  Index index{.arch = lock.arch(), .least_driver = config.least_driver};
  if (!config.compat_folder.empty())
    index.compat_branches = config.compat_branches.empty() ? Strings{"*"} : config.compat_branches;
  return index;
}

// Away from its project, an environment reads an editable package where that was built.
Path editable_folder(const env::Generation& generation, const Record& record) {
  const std::string list =
      read_file_if_exists(generation.root / std::string(launch::kEditableFile)).value_or("");
  const auto fields = split(list, '\0');
  const auto project = launch::project_around(generation.root.parent_path().native());
  for (size_t i = 0; i + 1 < fields.size(); i += 2) {
    if (fields[i + 1] != record.location()) continue;
    Path built = std::string(fields[i]);
    const Path here = fs::absolute(record.location(), project.value_or("/"));
    if (project ? !is_folder(here) || fs::canonical(here) == built : is_folder(built)) return built;
    throw Error("the project was moved or copied, and a pack would read `{}` from `{}`",
                record.name, built)
        .hint("run `{}` first",
              launch::command_for("create", generation.root.parent_path().native()));
  }
  return record.location();
}

void warn_of_what_stays_outside(const env::Generation& generation, const Lock& lock,
                                Reporter& reporter) {
  if (!lock.base.empty())
    reporter.warn(fmt::format(
        "the pack does not include its base installation; every node needs `{}`", lock.base));
  for (const Record& record : lock.packages) {
    if (!record.is_editable()) continue;
    reporter.warn(fmt::format("`{}` is editable, so every node reads it from `{}`", record.name,
                              editable_folder(generation, record)));
  }
}

}  // namespace

Packed pack(const env::Generation& generation, const Path& file, Reporter& reporter,
            const std::optional<Path>& image_tools) {
  if (is_folder(file))
    throw Error("`{}` is a directory", file).hint("name a file, such as `env.tar.zst`");
  for (const std::string& key : env::open_packages(generation.root)) {
    const Strings edits = env::edits_to(generation.root, key);
    if (edits.empty()) continue;
    if (env::without_saved(generation.root, edits).empty())
      throw Error("{} was edited in {}", key, generation.name)
          .hint("pack a later generation, which has the edits as a patch");
    throw Error("{} has edits that are not saved", key)
        .hint("run `{} --save {}`",
              launch::command_for("patch", generation.root.parent_path().native()), key);
  }
  const Contents contents(generation, image_tools.has_value());
  const Lock lock = read_lock(generation.lock_file());
  Index index = needs_of(generation, lock);
  index.members = contents.members();
  warn_of_what_stays_outside(generation, lock, reporter);
  Packed packed;
  for (const Member& member : index.members) {
    if (member.kind != Member::Kind::folder) ++packed.files;
    packed.bytes += member.size;
  }
  const auto read = [&](const auto& slice) { contents.read(slice); };
  packed.size = image_tools ? write_image(std::move(index), read, *image_tools, file, reporter)
                            : write_pack(std::move(index), read, file, reporter);
  return packed;
}

}  // namespace envctl::cluster
