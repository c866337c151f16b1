#include "cluster/slurm.hpp"

#include <link.h>

#include "base/files.hpp"
#include "base/process.hpp"
#include "cluster/job.hpp"
#include "cluster/pack.hpp"
#include "cluster/stage.hpp"
#include "cluster/tar.hpp"

namespace envctl::cluster {
namespace {

// Both ends are the same program, so none of this need stay as it is.
constexpr const char* kSurveyVariable = "ENVCTL_SURVEY_PACK_SIZE";
constexpr std::string_view kHas = "has the pack";
constexpr std::string_view kLacks = "lacks the pack";

// Each is given the private folder, the parent of staged packs and the pack's size.
// The folder's name is random, so only another node of this job can have made it first.
constexpr const char* kMakeFolder = R"(mkdir -p "$2" && mkdir -m 700 "$1" || {
  [ ! -d "$1" ] || { echo "\`$2\` is shared with another node, and each node needs its own"
    echo "hint: choose a directory on each node's own disk with TMPDIR or \`stage --into DIR\`"; }
  exit 1; })";
// Our own program is sent along, so this goes before each of them.
constexpr const char* kCheckArch = R"sh([ "$(uname -m)" = {0} ] || {{
  echo "it is $(uname -m), and this envctl is for {0}"
  echo "hint: run the command in a batch script, with an envctl and a pack for the job's nodes"
  exit 1; }})sh";
constexpr const char* kCheckNode = R"(cd "$1" && tar xmf kit && rm kit &&
  { [ -x envctl ] || ! echo "no program can run from \`$2\`, because it is mounted \`noexec\`"; } &&
  ENVCTL_SURVEY_PACK_SIZE=$3 LD_LIBRARY_PATH=. LD_PRELOAD= exec ./envctl stage --into "$2" index)";
constexpr const char* kUnpack =
    R"(cd "$1" && LD_LIBRARY_PATH=. LD_PRELOAD= exec ./envctl stage --local --into "$2" "$1/pack")";
// This one is also given a prefix and the name of one of its generations.
constexpr const char* kLoadCache = R"(cd "$1" && { [ -e envctl ] || tar xmf kit; } &&
  LD_LIBRARY_PATH=. LD_PRELOAD= exec ./envctl jit-cache load --local --prefix "$4" --generation "$5" "$1/jit")";
constexpr const char* kRemoveFolder = R"(rm -rf "$1")";

bool is_part_of_glibc(std::string_view name) {
  return glob_match_any(Strings{"ld-*", "libc.so*", "libdl.so*", "libm.so*", "libpthread.so*",
                                "libresolv.so*", "librt.so*", "libnss_*", "linux-vdso*"},
                        name);
}

std::map<std::string, Path> own_files() {
  std::map<std::string, Path> files{{"envctl", "/proc/self/exe"}};
  const auto add = [](dl_phdr_info* object, size_t, void* into) {
    const Path path = object->dlpi_name;
    if (path.has_parent_path() && !is_part_of_glibc(path.filename().native()))
      static_cast<std::map<std::string, Path>*>(into)->emplace(path.filename().native(), path);
    return 0;
  };
  ::dl_iterate_phdr(add, &files);
  return files;
}

void write_kit(const Index& index, const Path& kit) {
  Strings contents{format_index(index)};
  std::vector<Member> members{{Member::Kind::file, "index", contents[0].size()}};
  for (const auto& [name, path] : own_files()) {
    contents.emplace_back(MappedFile(path).bytes());
    members.push_back({Member::Kind::program, name, contents.back().size()});
  }
  const TarLayout layout(members);
  std::string stream(layout.size(), '\0');
  const auto copy = [](std::span<char> to, std::string_view text) {
    text.copy(to.data(), to.size());
  };
  layout.walk(0, stream, copy,
              [&](const auto& slice) { copy(slice.bytes, contents[slice.member]); });
  write_file(kit, stream);
}

// Many nodes give the same reason, so the first is quoted, and the others are named.
Error node_failure(const Outcome& outcome, std::string_view program) {
  std::map<std::string_view, std::string> said;
  std::string hint =
      "see Slurm's message, and choose a directory on the nodes' own disks with `--into DIR`";
  for (const std::string_view line : split_lines(outcome.err)) {
    const auto [node, text] = split_once(line, "\t");
    if (text.starts_with("hint: ")) {
      hint = text.substr(6);
    } else if (!text.empty()) {
      said[node] = text.substr(text.starts_with("error: ") ? 7 : 0);
    }
  }
  if (said.empty())
    return Error("`{}` failed with status {}{}", program, outcome.status, quote_tail(outcome.err))
        .hint("{}", hint);
  const std::string others =
      said.size() > 1 ? fmt::format(" and {}", counted(said.size() - 1, "other node")) : "";
  return Error("cannot stage on {}{}: {}", said.begin()->first, others, said.begin()->second)
      .hint("{}", hint);
}

/// A private folder on each node of the job, for as long as this lives.
class NodeScratch {
 public:
  NodeScratch(const Path& parent, uint64_t pack_size)
      : folder_(parent / ("envctl-landing-" + random_name())),
        parent_(parent),
        pack_size_(pack_size) {}
  NodeScratch(const NodeScratch&) = delete;
  NodeScratch& operator=(const NodeScratch&) = delete;
  ~NodeScratch() {
    try {
      on_each_node(kRemoveFolder);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first error says more.
    }
  }

  /// Returns what the nodes printed.
  std::string on_each_node(std::string_view script, const Strings& further = {}) const {
    // A failing node's last words come back, each line with the node's name before it.
    const std::string labelled = fmt::format(
        R"(said=$( ({}; {}) 2>&1 ) && {{ printf '%s\n' "$said"; exit; }}
           printf '%s\n' "${{said:-it was killed}}" | while IFS= read -r line; do
             printf '%s\t%s\n' "$SLURMD_NODENAME" "$line"; done >&2; exit 1)",
        fmt::format(kCheckArch, names_of(kHostArch).machine), script);
    std::string said;
    for (const JobComponent& component : components_) {
      Strings argv = srun_on_each_node(component, "envctl-stage", false).argv;
      argv.insert(argv.end(), {"--input=none", "/bin/sh", "-c", labelled, "sh", folder_.native(),
                               parent_.native(), std::to_string(pack_size_)});
      argv.insert(argv.end(), further.begin(), further.end());
      said += slurm(argv);
    }
    return said;
  }

  void send(const Path& file, const std::string& name) const {
    for (const JobComponent& component : components_) {
      Strings argv{"sbcast", "--compress=none", absolute_path(file).native(),
                   (folder_ / name).native()};
      argv.insert(argv.begin() + 1, component.sbcast_options.begin(),
                  component.sbcast_options.end());
      slurm(argv);
    }
  }

  /// Makes the folder, and sends this program and `index` there.
  void send_kit(const Index& index) const {
    const TempFolder work;
    write_kit(index, work.path() / "kit");
    on_each_node(kMakeFolder);
    send(work.path() / "kit", "kit");
  }

 private:
  static std::string slurm(const Strings& argv) {
    Outcome outcome = run({.argv = argv, .variables = job_variables()});
    if (!outcome.ok()) throw node_failure(outcome, argv[0]);
    return std::move(outcome.out);
  }

  Path folder_;
  Path parent_;
  uint64_t pack_size_;
  std::vector<JobComponent> components_ = job_components();
};

void load_on_nodes(const NodeScratch& scratch, const Path& file, const env::Generation& generation,
                   Reporter& reporter) {
  scratch.send(file, "jit");
  const std::string said =
      scratch.on_each_node(kLoadCache, {generation.root.parent_path().native(), generation.name});
  std::map<std::string_view, uint64_t> nodes_by_line;
  for (const std::string_view line : split_lines(said)) ++nodes_by_line[line];
  for (const auto& [line, nodes] : nodes_by_line) {
    constexpr std::string_view kWarning = "warning: ";
    const std::string text = fmt::format("{} ({})", line, counted(nodes, "node"));
    line.starts_with(kWarning) ? reporter.warn(text.substr(kWarning.size())) : reporter.note(text);
  }
}

}  // namespace

Path stage_on_all_nodes(const Pack& pack, const Path& parent, const Path& jit_cache,
                        Reporter& reporter) {
  const NodeScratch scratch(parent, fs::file_size(pack.path()));
  scratch.send_kit(pack.index());
  const std::string answers = scratch.on_each_node(kCheckNode);
  if (contains(answers, kLacks)) {
    reporter.note(
        fmt::format("Sending {} to the job's nodes", human_bytes(fs::file_size(pack.path()))));
    scratch.send(pack.path(), "pack");
    const std::string report = scratch.on_each_node(kUnpack);
    const auto unpacked = std::ranges::count_if(
        split_lines(report), [](std::string_view line) { return line.starts_with("Unpacked"); });
    reporter.note(fmt::format("Unpacked on {}", counted(static_cast<uint64_t>(unpacked), "node")));
  } else {
    reporter.note("Every node has the pack already");
  }
  Path prefix = staged_prefix(pack.index(), parent);
  if (!jit_cache.empty())
    load_on_nodes(scratch, jit_cache, {kPackedGeneration, prefix / kPackedGeneration}, reporter);
  return prefix;
}

void load_jit_cache_on_all_nodes(const env::Generation& generation, const Path& file,
                                 Reporter& reporter) {
  const NodeScratch scratch(default_stage_parent(), 0);
  scratch.send_kit({});
  load_on_nodes(scratch, file, generation, reporter);
}

std::optional<std::string> answer_survey(const Path& file, const Path& parent) {
  const auto size = parse_number(variable(kSurveyVariable).value_or(""));
  if (!size) return std::nullopt;
  return std::string(check_node(parse_index(MappedFile(file).bytes()), parent, *size) ? kHas
                                                                                      : kLacks);
}

}  // namespace envctl::cluster
