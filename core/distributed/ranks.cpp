#include "distributed/ranks.h"

#include <charconv>
#include <optional>

#include "base/error.h"

namespace graft::core {
namespace {

using Lookup = std::function<std::string(const char*)>;

int number(const Lookup& variable, const char* name, std::optional<int> fallback = {}) {
  const std::string text = variable(name);
  if (text.empty() && fallback) return *fallback;
  if (text.empty())
    throw InputError("this is one of several ranks, but the environment variable ", name, " is not set");
  int value = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr != end || value < 0)
    throw InputError("the environment variable ", name, " must be a count, but it is '", text, "'");
  return value;
}

bool is_loopback(const std::string& address) {
  return address == "localhost" || address == "::1" || address.starts_with("127.");
}

Ranks from_torchrun(const Lookup& variable) {
  Ranks ranks{.size = number(variable, "WORLD_SIZE")};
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
  ranks.attempt = variable("TORCHELASTIC_RESTART_COUNT");
  return ranks;
}

Ranks from_slurm(const Lookup& variable) {
  // A batch script has SLURM_NTASKS too, but without srun there are no other tasks to wait for.
  const int tasks = variable("ENVIRONMENT") == "BATCH" ? 1 : number(variable, "SLURM_NTASKS", 1);
  Ranks ranks{.size = number(variable, "SLURM_STEP_NUM_TASKS", tasks)};
  if (ranks.size == 1) return ranks;
  ranks.rank = number(variable, "SLURM_PROCID");
  ranks.local_rank = number(variable, "SLURM_LOCALID", 0);
  const int machines =
      std::max(1, number(variable, "SLURM_STEP_NUM_NODES", number(variable, "SLURM_NNODES", ranks.size)));
  ranks.one_machine = machines == 1;
  // With --cpus-per-task, srun has already given each task cores of its own.
  ranks.local_size = variable("SLURM_CPUS_PER_TASK").empty() ? (ranks.size + machines - 1) / machines : 1;
  for (const char* name : {"MASTER_ADDR", "SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST", "SLURM_NODELIST"}) {
    if (ranks.address.empty()) ranks.address = first_host(variable(name));
  }
  if (ranks.address.empty()) throw InputError("SLURM names no nodes; set MASTER_ADDR to rank 0's machine");
  ranks.port = number(variable, "MASTER_PORT", 20000 + (number(variable, "SLURM_JOB_ID", 0) % 10000));
  return ranks;
}

}  // namespace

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
  Ranks ranks;
  if (!variable("WORLD_SIZE").empty()) {
    ranks = from_torchrun(variable);
  } else if (!variable("SLURM_PROCID").empty()) {
    ranks = from_slurm(variable);
  }
  if (ranks.rank >= ranks.size)
    throw InputError("the environment makes this rank ", ranks.rank, " of only ", ranks.size);
  if (ranks.size > 1 && (ranks.port < 1 || ranks.port > 65535))
    throw InputError("MASTER_PORT must be in [1, 65535], but it is ", ranks.port);
  ranks.one_machine = ranks.one_machine || is_loopback(ranks.address);
  if (ranks.one_machine && !ranks.launcher_serves) ranks.address = "127.0.0.1";
  return ranks;
}

}  // namespace graft::core
