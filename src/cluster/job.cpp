#include "cluster/job.hpp"

#include "base/fd.hpp"

namespace envctl::cluster {
namespace {

std::optional<uint64_t> number_in_variable(const std::string& name) {
  return parse_number(variable(name.c_str()).value_or(""));
}

// `srun --pty` may start a task on every node, and only the first has the user's shell. A step
// that is started from that shell inherits the variable, but not the terminal.
bool is_pty_shell() {
  return variable("SLURM_PTY_PORT") && Fd(::open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NOCTTY));
}

}  // namespace

std::vector<JobComponent> job_components() {
  const uint64_t size = number_in_variable("SLURM_HET_SIZE").value_or(1);
  if (size < 2) return {{number_in_variable("SLURM_JOB_NUM_NODES").value_or(1)}};
  std::vector<JobComponent> components;
  components.reserve(std::min<uint64_t>(size, 128));
  const std::string job =
      variable("SLURM_JOB_ID_HET_GROUP_0").value_or(variable("SLURM_JOB_ID").value_or(""));
  for (uint64_t group = 0; group < size; ++group) {
    components.push_back(
        {number_in_variable(fmt::format("SLURM_JOB_NUM_NODES_HET_GROUP_{}", group)).value_or(1),
         {fmt::format("--het-group={}", group)},
         {fmt::format("--jobid={}+{}", job, group)}});
  }
  return components;
}

bool leads_a_job() {
  if (!variable("SLURM_JOB_ID")) return false;
  // Slurm's own steps, such as salloc's shell, are numbered from here.
  constexpr uint64_t kFirstSpecialStep = 0xfffffff0;
  const auto step = number_in_variable("SLURM_STEP_ID");
  if (!step || *step >= kFirstSpecialStep) return true;
  uint64_t nodes = 0;
  for (const JobComponent& each : job_components()) nodes += each.nodes;
  return number_in_variable("SLURM_STEP_NUM_NODES").value_or(1) != nodes ||
         (nodes > 1 && is_pty_shell());
}

Variables job_variables() {
  Variables variables = current_variables();
  const Strings shaping{"SLURM_NTASKS*",       "SLURM_NPROCS*",         "SLURM_CPU_BIND*",
                        "SLURM_MEM_BIND*",     "SLURM_GPU_BIND*",       "SLURM_GPUS_PER_TASK*",
                        "SLURM_TRES_*",        "SLURM_*CPUS_PER_TASK*", "SRUN_*",
                        "SLURM_DISTRIBUTION*", "SLURM_HOSTFILE",        "SLURM_NNODES*",
                        "SLURM_STD*MODE",      "SLURM_BCAST*",          "SBCAST_SEND_LIBS",
                        "SLURM_PTY_*",         "SLURM_EXACT",           "SLURM_EXCLUSIVE"};
  std::erase_if(variables, [&](const auto& each) { return glob_match_any(shaping, each.first); });
  return variables;
}

Command srun_on_each_node(const JobComponent& component, const std::string& name,
                          bool stop_at_failure) {
  const std::string nodes = std::to_string(component.nodes);
  Command srun{.argv = {"srun", "--nodes=" + nodes, "--ntasks=" + nodes, "--ntasks-per-node=1",
                        "--overlap", "--whole", "--cpu-bind=none", "--mpi=none",
                        fmt::format("--kill-on-bad-exit={:d}", stop_at_failure), "--wait=0",
                        "--export=ALL", "--chdir=/", "--job-name=" + name},
               .variables = job_variables()};
  srun.argv.insert(srun.argv.begin() + 1, component.srun_options.begin(),
                   component.srun_options.end());
  return srun;
}

}  // namespace envctl::cluster
