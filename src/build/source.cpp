#include "build/source.hpp"

#include "base/hash.hpp"
#include "build/git.hpp"
#include "build/source_info.hpp"
#include "fetch/fetch.hpp"
#include "store/acquire.hpp"

namespace envctl::build {
namespace {

std::string tree_key(const std::string& hash) {
  return "tree-" + hash;
}

Error out_of_reach(const Record& record, std::string_view cause) {
  Error error("cannot get the source of {} from `{}`: {}", record.name, redact(record.location()),
              cause);
  if (record.outside) return std::move(error).hint("check the URL, or use a local copy");
  return std::move(error).hint(
      "clone it{} with its submodules on another machine, copy it here, and pass `--source {}=DIR`",
      record.git().revision.empty() ? "" : fmt::format(" at `{}`", record.git().revision),
      record.name);
}

// Sets the record's pins from what was fetched.
store::Entry clone(Record& record, const Context& context) {
  refuse_credentials(record.location());
  if (context.fetch.offline && !is_local_repository(record.location())) {
    throw out_of_reach(record, "it is not in a mirror, and `--offline` is set");
  }
  const TempFolder scratch = context.store.scratch();
  const Path folder = scratch.path() / "checkout";
  try {
    const Step step(context.reporter, fmt::format("Fetching the source of {}", record.name), 0);
    Checkout checkout = check_out(record, folder);
    record.git().commit = std::move(checkout.commit);
    record.git().submodules = std::move(checkout.submodules);
  } catch (const Error& error) {
    throw out_of_reach(record, error.what());
  }
  const FileTree tree = FileTree::of_checkout(folder);
  record.sha256 = tree.hash();
  return context.store.produce(tree_key(record.sha256), [&](const Path& to) { tree.copy_to(to); });
}

std::optional<store::Entry> mirrored_tree(const Record& record, const Context& context) {
  const TempFolder scratch = context.store.scratch();
  const Path archive = scratch.path() / "tree.tar.zst";
  if (!fetch::copy_from_mirror(tree_archive_name(record), archive, context.fetch)) return {};
  const FileTree tree =
      FileTree::of_entry(context.store.add_archive(sha256_file(archive), archive));
  if (tree.hash() != record.sha256) {
    throw Error("the mirror's `{}` does not match the source hash in the lock",
                tree_archive_name(record))
        .hint("delete it there, and run `envctl mirror` again");
  }
  return context.store.produce(tree_key(record.sha256), [&](const Path& to) { tree.copy_to(to); });
}

store::Entry repository_tree(const Record& record, const Context& context) {
  if (!record.sha256.empty()) {
    if (auto kept = context.store.find(tree_key(record.sha256))) return *std::move(kept);
    if (auto mirrored = mirrored_tree(record, context)) return *std::move(mirrored);
  }
  Record fetched = record;
  store::Entry entry = clone(fetched, context);
  if (fetched.sha256 != record.sha256) {
    throw Error("commit {} of {} does not match the source hash in the lock", fetched.git().commit,
                record.name)
        .hint("if you trust the repository, run `envctl update {}`", record.name);
  }
  return entry;
}

}  // namespace

Path local_path(const Record& record, const fetch::Options& options) {
  return absolute_path(fs::absolute(expand_home(record.location()), options.project));
}

std::string local_hash(const Record& record, const fetch::Options& options) {
  const Path path = local_path(record, options);
  if (!fs::exists(path)) {
    throw Error("`{}`, the source of {}, does not exist", path, record.name)
        .hint("restore it, or correct the path in envctl.toml");
  }
  if (!is_folder(path)) return sha256_file(path);
  FileTree tree = FileTree::of_checkout(path);
  if (record.is_editable()) keep_build_inputs(tree);
  return tree.hash();
}

void pin_repository(Record& record, const Context& context) {
  if (record.git().commit.empty() || record.sha256.empty()) clone(record, context);
}

FileTree source_of(const Record& record, const Context& context) {
  if (record.source() == Source::git) return FileTree::of_entry(repository_tree(record, context));
  if (!record.file.empty()) {
    const auto entries =
        store::acquire(context.store, {&record, 1}, context.fetch, context.reporter);
    return FileTree::of_entry(entries.front()).without_top_folder();
  }
  if (local_hash(record, context.fetch) != record.sha256) {
    throw Error("`{}` has changed since {} was locked", record.location(), record.name)
        .hint("run `envctl create` to lock it as it is now");
  }
  return FileTree::of_checkout(local_path(record, context.fetch));
}

std::string tree_archive_name(const Record& record) {
  return fmt::format("git/{}-{}.tar.zst", record.name, record.sha256);
}

}  // namespace envctl::build
