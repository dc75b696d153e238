// This process's place among the ranks, as its launcher has set it out in the environment.
#pragma once

#include <functional>
#include <string>

namespace graft::core {

struct Ranks {
  int rank = 0;
  int size = 1;
  int local_rank = 0;
  int local_size = 1;  ///< Ranks that share this machine's cores.

  std::string address;  ///< Of the store, which rank 0 serves unless the launcher does.
  int port = 0;
  bool launcher_serves = false;
  /// Nothing then listens beyond the loopback interface.
  bool one_machine = true;
  /// A listening socket for the store, from graft's own launcher; otherwise -1.
  int store_socket = -1;
  /// Keeps the keys of one attempt apart from those that torchrun's store has from the one before.
  std::string attempt;
};

/// Reads RANK, WORLD_SIZE and their kin, or else SLURM's variables. Without either there is one rank.
Ranks read_ranks(const std::function<std::string(const char*)>& variable);

/// The first name in a SLURM list such as "gpu[03-05,09],cpu1".
std::string first_host(const std::string& list);

}  // namespace graft::core
