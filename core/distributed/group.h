// The ranks of a run. A single process is a group of one, whose collectives do nothing, so there
// is one training loop for any number. Every rank must make the same calls in the same order.
#pragma once

#include <nlohmann/json.hpp>

#include <functional>

#include "base/json.h"
#include "distributed/ranks.h"
#include "tensor/tensor.h"

namespace graft::core {

class Group {
 public:
  Group();
  /// Connects to the other ranks. `timeout` bounds, in seconds, this wait and every later one. A lone rank
  /// that has a store socket forms a real group, which is how NCCL is tested on a single GPU.
  Group(Ranks ranks, double timeout);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group();

  int rank() const { return ranks_.rank; }
  int size() const { return ranks_.size; }
  /// Rank 0 writes the run folder.
  bool is_main() const { return rank() == 0; }

  /// From now on, tensors on GPUs go through NCCL.
  void use_gpus();

  /// Starts an in-place all-reduce (GRAFT_REDUCE_SUM or MAX) of a dense tensor. Call the result to wait.
  std::function<void()> start_all_reduce(const Tensor& tensor, uint32_t reduction) const;
  /// By any GRAFT_REDUCE_*, for a tensor with any strides.
  void all_reduce(const Tensor& tensor, uint32_t reduction) const;
  double all_reduce(double number, uint32_t reduction) const;
  /// Gives every rank the values that `root` has.
  void broadcast(at::TensorList tensors, int root = 0) const;

  /// On rank 0: every rank's tensors, in the order of the ranks; the others' are in main memory. The other
  /// ranks get nothing.
  std::vector<NamedTensors> collect(const NamedTensors& tensors) const;
  /// Every rank's value, in the order of the ranks.
  std::vector<Json> gather(const Json& value) const;

  /// Runs `action` on every rank and gathers its results, if it has any, as JSON. If it throws on any rank,
  /// it throws on all.
  template <class Action>
  std::vector<Json> on_all(const Action& action) const {
    return run_and_gather([&]() -> Json {
      if constexpr (std::is_void_v<decltype(action())>) {
        action();
        return nullptr;
      } else {
        return action();
      }
    });
  }
  /// Likewise, but only rank 0 runs it, and every rank gets that result.
  template <class Action>
  auto on_main(const Action& action) const {
    using Result = decltype(action());
    const Json result = on_all([&] { return is_main() ? action() : Result(); }).front();
    if constexpr (!std::is_void_v<Result>) return result.get<Result>();
  }

  /// Whether on_all() or on_main() has thrown this, so that every rank is now handling the same failure.
  bool is_shared(const std::exception_ptr& failure) const { return failure == shared_failure_; }

 private:
  struct Backends;

  std::vector<Json> run_and_gather(const std::function<Json()>& action) const;
  /// Runs a collective, and rethrows its failure with a readable message.
  void run_collective(const std::function<void()>& action) const;

  Ranks ranks_;
  double timeout_ = 0;
  std::unique_ptr<Backends> backends_;
  mutable std::exception_ptr shared_failure_;
};

}  // namespace graft::core
