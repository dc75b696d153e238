#include "distributed/ranks.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/error.h"
#include "base/hash.h"
#include "base/system.h"
#include "distributed/network.h"

namespace graft::core {
namespace {

using Lookup = std::function<std::string(const char*)>;

template <class Number = int>
Number number(const Lookup& variable, const char* name,
              std::optional<std::type_identity_t<Number>> fallback = {}) {
  const std::string text = variable(name);
  if (text.empty() && fallback) return *fallback;
  if (text.empty())
    throw InputError("this is one of several ranks, but the environment variable ", name, " is not set");
  Number value = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr != end || value < 0)
    throw InputError("the environment variable ", name, " must be a count, but it is '", text, "'");
  return value;
}

/// The value of the first of them that is set, or "".
std::string first_set(const Lookup& variable, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = variable(name); !value.empty()) return value;
  }
  return "";
}

bool is_loopback(const std::string& address) {
  return address == "localhost" || address == "::1" || address.starts_with("127.");
}

/// MASTER_PORT, or else one that `seed` picks below the ports that Linux hands out by itself.
int port_for(const Lookup& variable, uint64_t seed) {
  return number(variable, "MASTER_PORT", static_cast<int>(20000 + (seed % 10000)));
}

/// Whether srun has started this process or an ancestor. A batch script and the shell of salloc have
/// SLURM_PROCID and SLURM_NTASKS too, but no other tasks to wait for.
bool in_slurm_step(const Lookup& variable) {
  constexpr int64_t first_special_step = 0xFFFFFFF0;
  if (variable("SLURM_PROCID").empty() || number<int64_t>(variable, "SLURM_STEP_ID", 0) >= first_special_step)
    return false;
  return !variable("SLURM_STEP_NUM_TASKS").empty() || variable("ENVIRONMENT") != "BATCH";
}

/// The cores that SLURM has granted to the task or script that this process belongs to, or 0.
int slurm_cores(const Lookup& variable) {
  const int per_task = number(variable, "SLURM_CPUS_PER_TASK", 0);
  if (variable("SLURM_PROCID").empty() && variable("SLURM_JOB_ID").empty()) return 0;
  return in_slurm_step(variable) ? per_task : number(variable, "SLURM_CPUS_ON_NODE", per_task);
}

/// The entry for one node in a list such as "4(x2),3", if there is one.
std::optional<int> tasks_on_node(const std::string& list, int node) {
  for (const std::string& entry : split(list, ',')) {
    int tasks = 0;
    int nodes = 1;
    const char* end = entry.data() + entry.size();
    const std::string_view rest(std::from_chars(entry.data(), end, tasks).ptr, end);
    if (rest.starts_with("(x")) std::from_chars(rest.data() + 2, end, nodes);
    if (tasks < 1 || nodes < 1) break;
    if (node < nodes) return tasks;
    node -= nodes;
  }
  return std::nullopt;
}

Ranks from_torchrun(const Lookup& variable) {
  Ranks ranks{.size = number(variable, "WORLD_SIZE", 1), .core_limit = slurm_cores(variable)};
  if (ranks.size == 1) return ranks;
  ranks.rank = number(variable, "RANK");
  ranks.address = variable("MASTER_ADDR");
  if (ranks.address.empty())
    throw InputError("WORLD_SIZE is ", ranks.size, ", but MASTER_ADDR does not say where rank 0 is");
  ranks.port = number(variable, "MASTER_PORT");
  ranks.local_size = number(variable, "LOCAL_WORLD_SIZE", is_loopback(ranks.address) ? ranks.size : 1);
  ranks.one_machine = ranks.local_size == ranks.size;
  ranks.local_rank = number(variable, "LOCAL_RANK", ranks.one_machine ? ranks.rank : 0);
  ranks.launcher_serves = variable("TORCHELASTIC_USE_AGENT_STORE") == "True";
  ranks.store_socket = number(variable, "GRAFT_STORE_SOCKET", -1);
  if (ranks.core_limit > 0) ranks.core_limit = std::max(1, ranks.core_limit / std::max(1, ranks.local_size));
  return ranks;
}

int slurm_tasks(const Lookup& variable) {
  return in_slurm_step(variable)
             ? number(variable, "SLURM_STEP_NUM_TASKS", number(variable, "SLURM_NTASKS", 1))
             : 1;
}

Ranks from_slurm(const Lookup& variable) {
  Ranks ranks{.size = slurm_tasks(variable), .core_limit = slurm_cores(variable)};
  if (ranks.size == 1) return ranks;
  ranks.rank = number(variable, "SLURM_PROCID");
  ranks.local_rank = number(variable, "SLURM_LOCALID", 0);
  const int machines =
      std::max(1, number(variable, "SLURM_STEP_NUM_NODES", number(variable, "SLURM_NNODES", ranks.size)));
  ranks.one_machine = machines == 1;
  ranks.local_size = tasks_on_node(variable("SLURM_STEP_TASKS_PER_NODE"), number(variable, "SLURM_NODEID", 0))
                         .value_or(std::max(1, (ranks.size + machines - 1) / machines));
  if (ranks.core_limit == 0) ranks.core_limit = number(variable, "SLURM_CPUS_ON_NODE", 0) / ranks.local_size;
  ranks.may_be_bound = ranks.core_limit > 0;
  ranks.address = first_host(
      first_set(variable, {"MASTER_ADDR", "SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST", "SLURM_NODELIST"}));
  if (ranks.address.empty()) throw InputError("SLURM names no nodes; set MASTER_ADDR to rank 0's machine");

  const auto job = number<int64_t>(variable, "SLURM_JOB_ID", 0);
  const auto step = number<int64_t>(variable, "SLURM_STEP_ID", number<int64_t>(variable, "SLURM_STEPID", 0));
  ranks.job = str("SLURM step ", job, '.', step);
  // The stride keeps a job's steps apart from those of the jobs with the next numbers.
  ranks.port = port_for(variable, static_cast<uint64_t>(job) + (static_cast<uint64_t>(step) * 6181));
  return ranks;
}

/// The names of the variables that an mpirun sets.
struct MpiVariables {
  const char* rank;
  const char* size;
  const char* local_rank;
  const char* local_size;
};

std::optional<MpiVariables> find_mpirun(const Lookup& variable) {
  constexpr MpiVariables open_mpi{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                                  "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"};
  constexpr MpiVariables mvapich{"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK",
                                 "MV2_COMM_WORLD_LOCAL_SIZE"};
  // Hydra is the launcher of MPICH and Intel MPI.
  constexpr MpiVariables hydra{"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"};
  for (const MpiVariables& names : {open_mpi, mvapich, hydra}) {
    // srun --mpi=pmi2 sets PMI_RANK and PMI_SIZE as well, but not the rest.
    const bool by_srun = variable(names.local_size).empty() && slurm_tasks(variable) > 1;
    if (!variable(names.size).empty() && !by_srun) return names;
  }
  return std::nullopt;
}

/// What all ranks of one mpirun share, and tells it from another.
std::string mpi_job(const Lookup& variable, bool one_machine) {
  std::string name = first_set(variable, {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "MPIRUN_ID"});
  // Hydra names no job, but connects each rank to its one proxy on the machine.
  if (name.empty() && one_machine) name = str(peer_process(number(variable, "PMI_FD", -1)));
  return str("mpirun ", name.empty() ? variable("SLURM_JOB_ID") : name);
}

Ranks from_mpirun(const Lookup& variable, const MpiVariables& names) {
  Ranks ranks{.size = number(variable, names.size)};
  if (ranks.size == 1) return ranks;
  ranks.rank = number(variable, names.rank);
  ranks.address = first_host(first_set(variable, {"MASTER_ADDR", "SLURM_JOB_NODELIST"}));
  ranks.local_size =
      std::max(1, number(variable, names.local_size, is_loopback(ranks.address) ? ranks.size : 1));
  ranks.one_machine = ranks.local_size == ranks.size;
  ranks.local_rank = number(variable, names.local_rank, ranks.one_machine ? ranks.rank : 0);
  if (ranks.address.empty() && !ranks.one_machine) {
    throw InputError(
        "mpirun does not say which machine has rank 0; name it with -x MASTER_ADDR=HOST (Open MPI) or "
        "-genv MASTER_ADDR HOST (MPICH, Intel MPI)");
  }
  ranks.job = mpi_job(variable, ranks.one_machine);
  ranks.port = port_for(variable, std::stoull(hash_of(ranks.job).substr(0, 8), nullptr, 16));
  // The launcher's own mask holds all the cores that it shares out.
  ranks.core_limit = std::max(1, usable_cores(getppid()) / ranks.local_size);
  if (const int granted = number(variable, "SLURM_CPUS_PER_TASK", 0); granted > 0) {
    ranks.core_limit = std::min(ranks.core_limit, granted);
  }
  ranks.may_be_bound = true;
  return ranks;
}

/// Launchers nest, as torchrun or mpirun in a SLURM job, and the innermost one counts.
Ranks from_launcher(const Lookup& variable) {
  const std::optional<MpiVariables> mpi = find_mpirun(variable);
  if (!mpi && variable("SLURM_PROCID").empty()) return from_torchrun(variable);
  // Job scripts export WORLD_SIZE for PyTorch's sake, and some a RANK, which is then 0 for every task.
  if (!variable("RANK").empty() && !variable("WORLD_SIZE").empty()) {
    const int tasks = mpi ? number(variable, mpi->size) : slurm_tasks(variable);
    const bool by_agent =
        !first_set(variable, {"TORCHELASTIC_RUN_ID", "TORCHELASTIC_USE_AGENT_STORE"}).empty();
    if (by_agent || number(variable, "WORLD_SIZE") != tasks) return from_torchrun(variable);
  }
  return mpi ? from_mpirun(variable, *mpi) : from_slurm(variable);
}

}  // namespace

int Ranks::cores_of(int usable_cores) const {
  const int share = may_be_bound ? usable_cores : usable_cores / std::max(1, local_size);
  return std::max(1, core_limit > 0 ? std::min(share, core_limit) : share);
}

std::string first_host(const std::string& list) {
  std::string host;
  for (size_t i = 0; i < list.size() && list[i] != ','; ++i) {
    if (list[i] != '[') {
      host += list[i];
      continue;
    }
    host += list.substr(i + 1, list.find_first_of("-,]", i) - i - 1);
    i = std::min(list.find(']', i), list.size());
  }
  return host;
}

Ranks read_ranks(const Lookup& variable) {
  Ranks ranks = from_launcher(variable);
  if (ranks.rank >= ranks.size)
    throw InputError("the environment makes this rank ", ranks.rank, " of only ", ranks.size);
  if (ranks.size > 1 && (ranks.port < 1 || ranks.port > 65535))
    throw InputError("MASTER_PORT must be in [1, 65535], but it is ", ranks.port);
  ranks.one_machine = ranks.one_machine || is_loopback(ranks.address);
  if (ranks.one_machine && !ranks.launcher_serves) ranks.address = "127.0.0.1";
  return ranks;
}

bool has_launcher(const Lookup& variable) {
  return !first_set(variable,
                    {"WORLD_SIZE", "SLURM_PROCID", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE"})
              .empty();
}

}  // namespace graft::core
