// This process's place among the ranks, as its launcher has set it out in the environment.
#pragma once

#include <functional>
#include <string>

namespace graft::core {

struct Ranks {
  int rank = 0;
  int size = 1;
  int local_rank = 0;
  int local_size = 1;  ///< Ranks on this machine.
  int core_limit = 0;  ///< The most cores that the launcher means this rank to use; 0 if it does not say.
  /// Whether the launcher may have given each rank an affinity mask of its own. `core_limit` is then set.
  bool may_be_bound = false;

  std::string address;  ///< Of the store, which rank 0 serves unless the launcher does.
  int port = 0;
  bool launcher_serves = false;
  /// Nothing then listens beyond the loopback interface.
  bool one_machine = true;
  /// A listening socket for the store, from graft's own launcher; otherwise -1.
  int store_socket = -1;
  /// The same for all ranks. It tells them from those of another job that has come to the same port.
  std::string job = "ranks by RANK and WORLD_SIZE";

  /// The cores that this rank should use, of those that its process may.
  int cores_of(int usable_cores) const;
};

/// Reads RANK, WORLD_SIZE and their kin, or the variables of mpirun or srun. Without any there is one rank.
Ranks read_ranks(const std::function<std::string(const char*)>& variable);

/// Whether any of those launchers has left its variables.
bool has_launcher(const std::function<std::string(const char*)>& variable);

/// The first name in a SLURM list such as "gpu[03-05,09],cpu1".
std::string first_host(const std::string& list);

}  // namespace graft::core
