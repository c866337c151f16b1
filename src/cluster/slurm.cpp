#include "cluster/slurm.hpp"

#include <link.h>

#include "base/files.hpp"
#include "base/process.hpp"
#include "cluster/stage.hpp"
#include "cluster/tar.hpp"

namespace envctl::cluster {
namespace {

// Both ends are the same program, so none of this need stay as it is.
constexpr const char* kSurveyVariable = "ENVCTL_SURVEY_PACK_SIZE";
constexpr std::string_view kHas = "has the pack";
constexpr std::string_view kLacks = "lacks the pack";

// Each is given the private folder, the parent of staged packs and the pack's size.
constexpr const char* kMakeFolder = R"(mkdir -p "$2" && mkdir -m 700 "$1")";
constexpr const char* kCheckNode = R"(cd "$1" && tar xmf kit && rm kit &&
  { [ -x envctl ] || ! echo "no program can run from \`$2\`, because it is mounted \`noexec\`"; } &&
  ENVCTL_SURVEY_PACK_SIZE=$3 LD_LIBRARY_PATH=. LD_PRELOAD= exec ./envctl stage --into "$2" index)";
constexpr const char* kUnpack =
    R"(cd "$1" && LD_LIBRARY_PATH=. LD_PRELOAD= exec ./envctl stage --local --into "$2" "$1/pack")";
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

// srun would take the shape of the user's own steps from these.
Variables job_variables() {
  Variables variables = current_variables();
  const Strings shaping{"SLURM_NTASKS*",      "SLURM_NPROCS",         "SLURM_CPU_BIND*",
                        "SLURM_MEM_BIND*",    "SLURM_GPU_BIND",       "SLURM_GPUS_PER_TASK",
                        "SLURM_TRES_*",       "SLURM_*CPUS_PER_TASK", "SRUN_*",
                        "SLURM_DISTRIBUTION", "SLURM_HOSTFILE",       "SLURM_NNODES",
                        "SLURM_STD*MODE",     "SLURM_BCAST*",         "SBCAST_SEND_LIBS"};
  std::erase_if(variables, [&](const auto& each) { return glob_match_any(shaping, each.first); });
  return variables;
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
  std::string on_each_node(std::string_view script) const {
    // A failing node's last words come back, each line with the node's name before it.
    const std::string labelled = fmt::format(
        R"(said=$( ({}) 2>&1 ) && {{ printf '%s\n' "$said"; exit; }}
           printf '%s\n' "${{said:-it was killed}}" | while IFS= read -r line; do
             printf '%s\t%s\n' "$SLURMD_NODENAME" "$line"; done >&2; exit 1)",
        script);
    Command srun = srun_on_each_node("envctl-stage", false);
    srun.argv.insert(srun.argv.end(),
                     {"--input=none", "/bin/sh", "-c", labelled, "sh", folder_.native(),
                      parent_.native(), std::to_string(pack_size_)});
    return slurm(srun.argv);
  }

  void send(const Path& file, const std::string& name) const {
    slurm({"sbcast", "--compress=none", absolute_path(file).native(), (folder_ / name).native()});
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
};

}  // namespace

Command srun_on_each_node(const std::string& name, bool stop_at_failure) {
  const std::string nodes = variable("SLURM_JOB_NUM_NODES").value_or("1");
  return {.argv = {"srun", "--nodes=" + nodes, "--ntasks=" + nodes, "--ntasks-per-node=1",
                   "--overlap", "--whole", "--cpu-bind=none", "--mpi=none",
                   fmt::format("--kill-on-bad-exit={:d}", stop_at_failure), "--wait=0",
                   "--export=ALL", "--chdir=/", "--job-name=" + name},
          .variables = job_variables()};
}

bool leads_a_job() {
  if (!variable("SLURM_JOB_ID")) return false;
  // Slurm's own steps, such as salloc's shell, are numbered from here.
  constexpr uint64_t kFirstSpecialStep = 0xfffffff0;
  const auto step = parse_number(variable("SLURM_STEP_ID").value_or(""));
  return !step || *step >= kFirstSpecialStep ||
         variable("SLURM_STEP_NUM_NODES") != variable("SLURM_JOB_NUM_NODES");
}

Path stage_on_all_nodes(const Pack& pack, const Path& parent, Reporter& reporter) {
  const TempFolder work;
  write_kit(pack.index(), work.path() / "kit");
  const NodeScratch scratch(parent, fs::file_size(pack.path()));
  scratch.on_each_node(kMakeFolder);
  scratch.send(work.path() / "kit", "kit");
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
  return staged_prefix(pack.index(), parent);
}

std::optional<std::string> answer_survey(const Path& file, const Path& parent) {
  const auto size = parse_number(variable(kSurveyVariable).value_or(""));
  if (!size) return std::nullopt;
  return std::string(check_node(parse_index(MappedFile(file).bytes()), parent, *size) ? kHas
                                                                                      : kLacks);
}

}  // namespace envctl::cluster
