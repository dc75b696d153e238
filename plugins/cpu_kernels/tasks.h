// Sharing work among the host's threads, and memory to work in.
#pragma once

#include <functional>
#include <memory>

#include "operands.h"

namespace cpu_kernels {

struct Range {
  Index begin = 0;
  Index end = 0;

  Index size() const { return end - begin; }
  Range operator+(Index shift) const { return {begin + shift, end + shift}; }
};

/// A range in `parts` pieces that are as even as multiples of `unit` allow. None is empty.
class Split {
 public:
  Split(Range whole, Index parts, Index unit = 1)
      : whole_(whole),
        unit_(unit),
        units_(divide_up(whole.size(), unit)),
        parts_(std::clamp<Index>(parts, 1, units_)) {}
  /// The fewest pieces of at most `most`, or of one unit.
  static Split at_most(Range whole, Index most, Index unit = 1) {
    return {whole, divide_up(whole.size(), std::max(most / unit * unit, unit)), unit};
  }

  Index count() const { return parts_; }
  Index longest() const { return divide_up(units_, parts_) * unit_; }
  Range operator[](Index part) const { return {edge(part), edge(part + 1)}; }

 private:
  Index edge(Index part) const {
    return std::min(whole_.begin + (units_ * part / parts_ * unit_), whole_.end);
  }

  Range whole_;
  Index unit_;
  Index units_;
  Index parts_;
};

Index thread_count();

/// The threads that are worth waking for about this many multiply-adds.
Index threads_for(Index work);

/// Calls `body` for 0 to count - 1. Whichever thread is free takes the next, so what a task computes
/// must not depend on the thread or on the order. A single task may itself share work.
void run_tasks(Index count, const std::function<void(Index)>& body);

/// The same, but on one thread if all the tasks together are too little `work` to share.
void run_tasks_for(Index work, Index count, const std::function<void(Index)>& body);

/// The same for pieces of [0, count), whose items cost about `work_each` multiply-adds.
void run_ranges(Index count, Index work_each, const std::function<void(Range)>& body);

/// A result that several shares sum into: the first in place, and each of the others in a copy.
class Partials {
 public:
  Partials(float* total, Index size, Index shares)
      : total_(total),
        size_(size),
        shares_(shares),
        copies_(shares > 1 ? Operand::make({shares - 1, size}) : Operand()) {}

  float* operator[](Index share) const { return share == 0 ? total_ : copies_.data + ((share - 1) * size_); }
  /// Adds the copies to the result, in order.
  void add_up() const;

 private:
  float* total_;
  Index size_;
  Index shares_;
  Operand copies_;
};

/// Memory that a thread keeps from task to task, so that it stays in that core's caches.
class Scratch {
 public:
  /// Room for `count` floats, aligned to a line. What it held is lost.
  float* reserve(Index count);

 private:
  struct Free {
    void operator()(float* memory) const;
  };

  std::unique_ptr<float, Free> memory_;
  Index bytes_ = 0;
};

}  // namespace cpu_kernels
