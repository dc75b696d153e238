// Whether sharing work among threads pays just now. Beside other busy processes, waiting for a thread that
// has lost its core can take far longer than doing its work.
#pragma once

#include <algorithm>
#include <chrono>

namespace cpu_kernels {

constexpr std::chrono::nanoseconds time_slice = std::chrono::milliseconds(4);
/// Each try that fails costs time, so the pauses grow while tries fail `soon`.
constexpr std::chrono::nanoseconds soon = std::chrono::milliseconds(100);
constexpr std::chrono::nanoseconds shortest_pause = std::chrono::milliseconds(50);
constexpr std::chrono::nanoseconds longest_pause = std::chrono::milliseconds(800);

class Payoff {
 public:
  using Clock = std::chrono::steady_clock;

  /// For the rest of a call that began at `start`. One that lasts is worth a wait in any case.
  bool favours_sharing(Clock::time_point start, Clock::time_point now) const {
    return now >= next_try_ || now - start > 2 * time_slice;
  }

  /// Of one shared call, on which all the threads together have spent `work`. True if a pause begins.
  bool record(Clock::time_point start, Clock::time_point end, Clock::duration work) {
    if (start < next_try_) return false;
    // One long halt, as of a process that was stopped, says little.
    saved_ = std::min(saved_ + std::max(work - (end - start), -time_slice), 2 * time_slice);
    if (saved_ >= -time_slice) return false;
    saved_ = {};
    pause_ = end - next_try_ < soon ? std::min(4 * pause_, longest_pause) : shortest_pause;
    next_try_ = end + pause_;
    return true;
  }

 private:
  Clock::duration saved_{};
  Clock::duration pause_ = shortest_pause;
  Clock::time_point next_try_;
};

}  // namespace cpu_kernels
