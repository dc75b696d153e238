// Makes numbered batches on threads, a bounded number ahead, and hands them out in order.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <variant>

#include "data/transforms/image_plan.h"

namespace graft::core {

struct BadSample {
  int64_t index;
  std::string reason;  ///< It names the file.
};

struct Batch {
  Arrays fields;
  int64_t size = 0;
  /// The place of its first sample: in the global batch, or in the validation set.
  int64_t first = 0;
  std::vector<BadSample> bad;
  std::optional<PackedPixels> pixels;  ///< The field "image" once more, for the way to a GPU.
  /// Each row's Sample::index and, if they have pictures, Sample::plan.
  std::vector<int64_t> indices;
  std::vector<ImagePlan> plans;
};

class Prefetcher {
 public:
  /// Will call `make` for 0 ... count − 1. With no workers, next() does so itself, and also for as long as
  /// that takes less than `trivial_seconds`: waking a worker that has no core of its own would cost more.
  Prefetcher(std::function<Batch(int64_t)> make, int64_t count, int64_t workers, int64_t ahead,
             double trivial_seconds = 0);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher();

  /// Waits for the next batch, or throws what making it threw.
  Batch next();

 private:
  void work();
  /// Makes the first batch that is not begun, with the lock released meanwhile.
  void make_one(std::unique_lock<std::mutex>& lock);

  std::function<Batch(int64_t)> make_;
  int64_t count_;
  int64_t ahead_;
  double trivial_seconds_;

  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t begun_ = 0;
  int64_t taken_ = 0;
  bool trivial_ = false;  ///< The last batch took less than `trivial_seconds_`.
  bool closing_ = false;
  std::map<int64_t, std::variant<Batch, std::exception_ptr>> ready_;
  std::vector<std::jthread> workers_;  ///< Last, so that they are joined first.
};

}  // namespace graft::core
