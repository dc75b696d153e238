// All-reduces one network's gradients in buckets while backward still runs, as PyTorch's DDP does.
//
// The buckets are fixed by the order of the parameters and always sent in the same order. That
// keeps the ranks' collectives in step whichever parameters each has used, and makes the sums the
// same on every run. c10d::Reducer rebuilds its buckets as it goes, which would change the bits.
#pragma once

#include "distributed/group.h"

namespace graft::core {

class GradientReducer {
 public:
  /// With one rank it does nothing and takes no memory.
  GradientReducer(const Group& group, std::vector<Tensor> parameters, int64_t bucket_bytes);
  GradientReducer(const GradientReducer&) = delete;
  GradientReducer& operator=(const GradientReducer&) = delete;
  ~GradientReducer();

  /// Call before an update's last backward pass, during which full buckets are then all-reduced.
  void arm();
  /// Call after that pass. Sends the buckets that were waiting for unused parameters.
  void flush();
  /// For each parameter, 1 if it has a gradient on this rank and else 0; nothing if there is one rank.
  std::vector<float> used() const;
  /// Waits for the sums. On a GPU, it is the device that waits.
  void wait();
  /// Makes the sums the parameters' gradients, also those that no rank had.
  void assign_sums() const;
  /// For a backward pass that has failed.
  void disarm() { armed_ = false; }

 private:
  struct Bucket {
    Tensor flat;
    size_t members = 0;
    size_t waiting = 0;
    std::function<void()> wait;
  };
  struct Member {
    Tensor parameter;
    Tensor view;
    size_t bucket = 0;
    bool ready = false;
  };
  class Hook;

  void make_buckets(int64_t bucket_bytes);
  void mark_ready(size_t index);

  const Group* group_;
  std::vector<Member> members_;
  std::vector<Bucket> buckets_;
  bool armed_ = false;
  size_t sent_ = 0;
};

}  // namespace graft::core
