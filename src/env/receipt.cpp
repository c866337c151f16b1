// Two files, each a header and then entries that end in NUL, since a path may hold anything else:
//
//   envctl/receipt   "HASH SIZE MODE OWNER PATH" for each file, then "end"
//   envctl/folders   the time that the folders were given, each folder's path, then "end"

#include "env/receipt.hpp"

#include <fmt/compile.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <ctime>
#include <mutex>
#include <set>
#include <unordered_map>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/parallel.hpp"
#include "env/patches.hpp"
#include "env/prefix.hpp"
#include "env/write_receipt.hpp"
#include "launch/names.hpp"
#include "launch/words.hpp"

namespace envctl::env {
namespace {

using launch::kFoldersFile;

constexpr const char* kReceiptFile = "envctl/receipt";
constexpr std::string_view kListHeader = "envctl-receipt ";
constexpr uint64_t kReceiptFormat = 1;
constexpr uint64_t kMostReceiptBytes = 1 << 30;

std::string format_list(std::string_view entries) {
  return fmt::format("{}{}{}{}end", kListHeader, kReceiptFormat, '\0', entries);
}

std::string format_folders(const Strings& folders, time_t time) {
  return format_list(
      fmt::format("{1}{0}{2}{0}", '\0', time, fmt::join(folders, std::string(1, '\0'))));
}

// A file's entries, each followed by a NUL in memory; none if the file is lost or cut off.
class List {
 public:
  explicit List(const Path& path)
      : text_(read_file_if_exists(path, kMostReceiptBytes).value_or("")) {
    if (!text_.starts_with(kListHeader)) return;
    std::vector<std::string_view> parts = split(text_, '\0');
    if (parse_number(parts[0].substr(kListHeader.size())) > kReceiptFormat) {
      throw Error("`{}` has a newer format than this envctl reads", path)
          .hint("use a newer envctl");
    }
    if (parts.back() == "end") entries_.assign(parts.begin() + 1, parts.end() - 1);
  }
  List(const List&) = delete;
  List& operator=(const List&) = delete;

  const std::vector<std::string_view>& entries() const { return entries_; }

 private:
  std::string text_;
  std::vector<std::string_view> entries_;
};

struct Row {
  uint64_t hash = 0;
  uint64_t size = 0;
  bool executable = false;
  std::string_view owner;
  std::string_view path;
};

// None if any is damaged.
std::vector<Row> rows_of(const List& receipt) {
  std::vector<Row> rows;
  rows.reserve(receipt.entries().size());
  for (std::string_view entry : receipt.entries()) {
    std::array<std::string_view, 4> fields;
    for (std::string_view& field : fields) std::tie(field, entry) = split_once(entry, " ");
    const auto hash = parse_number(fields[0]);
    const auto size = parse_number(fields[1]);
    if (!hash || !size || !is_contained(entry)) return {};
    rows.push_back({*hash, *size, fields[2] == "x", fields[3], entry});
  }
  return rows;
}

const char* dot_if_empty(std::string_view folder) {
  return folder.empty() ? "." : folder.data();
}

// It may fail, on a read-only mount or for another user; the folder is then listed each time.
void set_folder_time(const Fd& root, std::string_view folder, time_t time) {
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {time, 0}}};
  ::utimensat(root.get(), dot_if_empty(folder), times.data(), 0);
}

void date_folders(const Strings& folders, const Path& generation) {
  const time_t time = std::time(nullptr) - 2;
  write_file(generation / kFoldersFile, format_folders(folders, time), 0444);
  const Fd root = open_folder(generation);
  parallel_for_in_runs(folders.size(), 256,
                       [&](size_t index) { set_folder_time(root, folders[index], time); });
}

// None if the list is lost or damaged.
Strings listed_folders(const Path& generation) {
  const List list(generation / kFoldersFile);
  if (list.entries().empty()) return {};
  Strings folders(list.entries().begin() + 1, list.entries().end());
  const auto is_inside = [](const std::string& each) { return each.empty() || is_contained(each); };
  return std::ranges::all_of(folders, is_inside) ? folders : Strings();
}

bool hold_their_files(const Path& generation, const std::set<std::string_view>& folders) {
  const List receipt(generation / kReceiptFile);
  const std::vector<Row> rows = rows_of(receipt);
  std::unordered_map<std::string_view, Strings> listings;
  return !rows.empty() && std::ranges::all_of(rows, [&](const Row& row) {
    const std::string_view folder = launch::folder_of(row.path);
    if (!folders.contains(folder)) return true;
    const auto [listing, is_new] = listings.try_emplace(folder);
    if (is_new) listing->second = list_folder(generation / std::string(folder));
    return std::ranges::binary_search(listing->second, launch::name_of(row.path));
  });
}

std::optional<Fault::Kind> fault_of(const Path& file, const Row& row) {
  struct stat facts{};
  if (::lstat(file.c_str(), &facts) != 0) return Fault::Kind::missing;
  const bool intact = S_ISREG(facts.st_mode) && static_cast<uint64_t>(facts.st_size) == row.size &&
                      (facts.st_mode & S_IRUSR) != 0 &&
                      (!row.executable || (facts.st_mode & S_IXUSR) != 0) &&
                      store::hash_file_content(file) == row.hash;
  return intact ? std::nullopt : std::optional(Fault::Kind::altered);
}

// Generations of envctl 0.1 hold packages' own bytecode, which Python replaces at the first import
// with bytecode that names the date and size of the source (PEP 552).
bool is_renewed_bytecode(const Path& generation, const Row& row) {
  const Path file = generation / std::string(row.path);
  struct stat source{};
  if (!is_cached_bytecode(row.path) || !is_file(file) || ::access(file.c_str(), R_OK) != 0 ||
      ::stat((generation / source_of_bytecode(row.path)).c_str(), &source) != 0) {
    return false;
  }
  std::array<uint32_t, 4> header{};
  read_full(open_file(file), {reinterpret_cast<char*>(header.data()), sizeof header}, file);
  return header[1] == 0 && header[2] == static_cast<uint32_t>(source.st_mtime) &&
         header[3] == static_cast<uint32_t>(source.st_size);
}

// The project's own text may stand there, with its comments or line ends.
bool is_same_lock(const Path& file, const Row& row) {
  try {
    return store::hash_content(format_lock(read_lock(file))) == row.hash;
  } catch (const Error&) {
    return false;
  }
}

void move_over(const Path& from, const Path& to) {
  if (is_folder(to) && !fs::is_symlink(to) && ::rmdir(to.c_str()) != 0) move_aside(to, "saved");
  make_folders(to.parent_path());
  rename_path(from, to);
}

}  // namespace

void write_receipt(const Tree& tree, const Strings& folders, const Path& generation) {
  fmt::memory_buffer rows;
  std::unordered_map<const Record*, std::string> keys{{nullptr, ""}};
  for (const auto& [path, node] : tree.nodes()) {
    if (node.kind == Node::Kind::folder) continue;
    const auto [key, is_new] = keys.try_emplace(node.owner);
    if (is_new) key->second = node.owner->key();
    fmt::format_to(fmt::appender(rows), FMT_COMPILE("{} {} {} {} {}{}"), node.hash(), node.size(),
                   node.executable ? 'x' : '-', key->second, path, '\0');
  }
  write_file(generation / kReceiptFile, format_list({rows.data(), rows.size()}), 0444);
  date_folders(folders, generation);
}

std::unordered_set<std::string> keep_matching(const Tree& tree, const Strings& folders,
                                              const Path& draft) {
  std::unordered_set<std::string> kept;
  const List receipt(draft / kReceiptFile);
  for (const Row& row : rows_of(receipt)) {
    const Node* node = tree.find(row.path);
    if (node != nullptr && node->kind == Node::Kind::stored && node->hash() == row.hash &&
        node->executable == row.executable && !launch::is_under(row.path, launch::kOwnFolder)) {
      kept.emplace(row.path);
    } else {
      ::unlink((draft / std::string(row.path)).c_str());
    }
  }
  // A draft that failed half way has no receipt.
  const Strings old = kept.empty() ? list_folder(draft) : listed_folders(draft);
  for (const std::string& folder : old) {
    if (kept.empty() || folder == launch::kOwnFolder ||
        !std::ranges::binary_search(folders, folder))
      remove_tree(draft / folder);
  }
  return kept;
}

void adopt_bytecode(const Path& generation, const Path& folder) {
  const std::string used = read_if_readable(folder / "used");
  const auto lines = split_lines(used);
  Strings folders = listed_folders(generation);
  std::string rows;
  for (const std::string_view line : std::set(lines.begin(), lines.end())) {
    // The packages' own code could have written anything there.
    const std::string path(line);
    if (!is_contained(path) || !is_cached_bytecode(path) ||
        !is_file(generation / source_of_bytecode(path)) || is_file(generation / path) ||
        !is_file(folder / path) || !is_within(fs::canonical(folder / path), fs::canonical(folder)))
      continue;
    const std::string bytes = read_file(folder / path);
    write_file(generation / path, bytes, 0444);
    rows += fmt::format("{} {} -  {}{}", store::hash_content(bytes), bytes.size(), path, '\0');
    folders.emplace_back(launch::folder_of(path));
  }
  if (rows.empty()) return;
  std::string receipt = read_file(generation / kReceiptFile, kMostReceiptBytes);
  write_file(generation / kReceiptFile, receipt.insert(receipt.rfind('\0') + 1, rows), 0444);
  const std::set distinct(folders.begin(), folders.end());
  date_folders({distinct.begin(), distinct.end()}, generation);
}

// A file that is written in place shows in no directory's time, and may be a hard link that
// another project has edited. Only those that are newer than the receipt are read.
Strings edited_files(const Path& generation, bool with_open) {
  const Strings open = open_packages(generation);
  const List receipt(generation / kReceiptFile);
  std::vector<Row> rows = rows_of(receipt);
  std::erase_if(rows, [&](const Row& row) {
    return row.owner.empty() || is_cached_bytecode(row.path) ||
           (!with_open && contains(open, row.owner));
  });
  const Fd root = open_folder(generation);
  struct stat made{};
  ::fstatat(root.get(), kReceiptFile, &made, 0);
  std::mutex mutex;
  Strings edited;
  constexpr size_t kRun = 512;
  parallel_for((rows.size() + kRun - 1) / kRun, [&](size_t run) {
    Fd folder;
    std::optional<std::string_view> opened;
    for (const Row& row :
         std::span(rows).subspan(run * kRun, std::min(kRun, rows.size() - run * kRun))) {
      if (const std::string_view parent = launch::folder_of(row.path);
          std::exchange(opened, parent) != parent)
        folder = Fd(::openat(root.get(), ("./" + std::string(parent)).c_str(), O_PATH | O_CLOEXEC));
      struct stat facts{};
      if (::fstatat(folder.get(), dot_if_empty(launch::name_of(row.path)), &facts, 0) != 0)
        continue;
      const bool is_as_made = static_cast<uint64_t>(facts.st_size) == row.size &&
                              std::tie(facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec) <=
                                  std::tie(made.st_mtim.tv_sec, made.st_mtim.tv_nsec);
      const bool is_open = (facts.st_nlink == 1) && contains(open, row.owner);
      if ((is_as_made && !is_open) || !fault_of(generation / std::string(row.path), row)) continue;
      const std::lock_guard lock(mutex);
      edited.emplace_back(row.path);
    }
  });
  std::ranges::sort(edited);
  return edited;
}

bool is_complete(const Path& generation) {
  const List list(generation / kFoldersFile);
  const auto time = list.entries().empty() ? std::nullopt : parse_number(list.entries()[0]);
  if (!time) return false;
  const auto folders = std::span(list.entries()).subspan(1);
  const Fd root = open_folder(generation);
  std::mutex mutex;
  std::set<std::string_view> changed;
  std::atomic<bool> lost = false;
  parallel_for_in_runs(folders.size(), 256, [&](size_t index) {
    struct stat facts{};
    if (::fstatat(root.get(), dot_if_empty(folders[index]), &facts, 0) != 0) {
      lost = true;
    } else if (static_cast<uint64_t>(facts.st_mtime) != *time) {
      const std::lock_guard lock(mutex);
      changed.insert(folders[index]);
    }
  });
  if (lost || changed.empty()) return !lost;
  if (!hold_their_files(generation, changed)) return false;
  for (const std::string_view folder : changed) {
    set_folder_time(root, folder, static_cast<time_t>(*time));
  }
  return true;
}

std::vector<Fault> verify(const Path& generation, Reporter& reporter) {
  const List receipt(generation / kReceiptFile);
  const std::vector<Row> rows = rows_of(receipt);
  std::vector<Fault> faults;
  const auto add_own = [&](const char* path) {
    const bool present = is_file(generation / path);
    faults.push_back({present ? Fault::Kind::altered : Fault::Kind::missing, path});
  };
  if (rows.empty()) add_own(kReceiptFile);
  if (List(generation / kFoldersFile).entries().empty()) add_own(kFoldersFile);

  std::vector<std::optional<Fault::Kind>> kinds(rows.size());
  const Path lock = Generation{.root = generation}.lock_file();
  Step step(reporter, "Verifying the environment", rows.size());
  parallel_for(rows.size(), [&](size_t index) {
    const Path file = generation / std::string(rows[index].path);
    kinds[index] = fault_of(file, rows[index]);
    if (kinds[index] && file == lock && is_same_lock(file, rows[index])) kinds[index].reset();
    if (kinds[index] && is_renewed_bytecode(generation, rows[index])) kinds[index].reset();
    step.advance();
  });
  const Strings open = open_packages(generation);
  for (size_t i = 0; i < rows.size(); ++i) {
    const bool is_open =
        contains(open, rows[i].owner) || (!open.empty() && is_cached_bytecode(rows[i].path));
    if (kinds[i] && !is_open)
      faults.push_back({*kinds[i], std::string(rows[i].path), std::string(rows[i].owner)});
  }
  return faults;
}

// Making the whole generation afresh takes a second, and gives generated files and store links
// alike. What a later envctl makes differently is replaced too, so that the new receipt holds.
void repair(const Lock& lock, std::span<const Package> packages, const Path& generation,
            std::span<const Fault> faults, Reporter& reporter, const StringMap& variables) {
  remove_tree(generation / launch::kHintsFolder);  // They may hold what was damaged.
  const TempFolder fresh = Prefix(generation.parent_path()).draft();
  materialize(lock, packages, fresh.path(), reporter, variables);
  const List old_receipt(generation / kReceiptFile);
  const List new_receipt(fresh.path() / kReceiptFile);
  std::unordered_map<std::string_view, uint64_t> intact;
  for (const Row& row : rows_of(old_receipt)) intact[row.path] = row.hash;
  for (const Fault& fault : faults) intact.erase(fault.path);
  // A folder may have been swapped for a link to the user's own checkout, which is not ours to
  // repair.
  const List folders(fresh.path() / kFoldersFile);
  for (const std::string_view folder : std::span(folders.entries()).subspan(1)) {
    const Path path = generation / std::string(folder);
    if (!folder.empty() && (fs::is_symlink(path) || is_file(path))) {
      reporter.warn(fmt::format("`{}` was not a directory, and is now `{}`", path,
                                move_aside(path, "saved").filename()));
      std::erase_if(intact, [&](const auto& each) { return launch::is_under(each.first, folder); });
    }
    make_folders(path);
  }
  for (const Row& row : rows_of(new_receipt)) {
    const auto old = intact.find(row.path);
    if (old != intact.end() && old->second == row.hash) continue;
    const std::string path(row.path);
    move_over(fresh.path() / path, generation / path);
  }
  for (const char* path : {kFoldersFile, kReceiptFile})
    move_over(fresh.path() / path, generation / path);
}

Listing read_listing(const Path& generation) {
  const List receipt(generation / kReceiptFile);
  Listing listing{.folders = listed_folders(generation)};
  const std::vector<Row> rows = rows_of(receipt);
  std::string kept;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Row& row = rows[i];
    const Path file = generation / std::string(row.path);
    if (is_renewed_bytecode(generation, row) && fault_of(file, row)) {
      continue;
    }
    listing.files.push_back(
        {std::string(row.path), row.size, row.hash, row.executable, std::string(row.owner)});
    kept.append(receipt.entries()[i]).push_back('\0');
  }
  if (listing.files.empty() || listing.folders.empty())
    throw Error("`{}` is missing its list of installed files", generation)
        .hint("run `envctl verify --repair`");
  std::ranges::sort(listing.folders);
  listing.lists = {{kFoldersFile, format_folders(listing.folders, 0)},
                   {kReceiptFile, format_list(kept)}};
  return listing;
}

Strings added_files(const Path& generation) {
  const List receipt(generation / kReceiptFile);
  std::set<std::string_view> listed;
  for (const Row& row : rows_of(receipt)) listed.insert(row.path);
  Strings added = edited_files(generation, true);
  const auto options = fs::directory_options::skip_permission_denied;
  for (fs::recursive_directory_iterator each(generation, options), end; each != end; ++each) {
    const std::string path = each->path().native().substr(generation.size() + 1);
    const std::string name = each->path().filename().native();
    if (path == launch::kOwnFolder || name == "__pycache__") {
      each.disable_recursion_pending();
    } else if (!fs::is_directory(each->symlink_status()) && !listed.contains(path) &&
               !name.starts_with(".nfs") &&
               (!listed.empty() || each->status().permissions() & fs::owner_write)) {
      added.push_back(path);
    }
  }
  return added;
}

void reset_receipt_times(const Path& generation) {
  ::utimensat(AT_FDCWD, (generation / kReceiptFile).c_str(), nullptr, 0);
  date_folders(listed_folders(generation), generation);
}

}  // namespace envctl::env
