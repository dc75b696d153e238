// Requests to stop, save or change the run, which all ranks must act on at the same step.
#pragma once

#include <algorithm>
#include <array>
#include <span>

namespace graft::core {

/// The ranks agree on them before each update. A flag that any rank sets counts for all.
struct ControlFlags {
  int signal = 0;  ///< Stop, because of this signal.
  bool save = false;
  bool out_of_time = false;
  bool abort_step = false;    ///< This step's batch is unusable: leave everything as it was.
  bool has_requests = false;  ///< `graft set` is waiting.

  using Packed = std::array<float, 5>;

  /// As numbers whose maximum over the ranks is the union of their flags.
  Packed pack() const {
    return {static_cast<float>(signal), save ? 1.0F : 0, out_of_time ? 1.0F : 0, abort_step ? 1.0F : 0,
            has_requests ? 1.0F : 0};
  }
  static ControlFlags unpack(std::span<const float> packed) {
    return {static_cast<int>(packed[0]), packed[1] != 0, packed[2] != 0, packed[3] != 0, packed[4] != 0};
  }
  void merge(const ControlFlags& other) {
    Packed packed = pack();
    std::ranges::transform(packed, other.pack(), packed.begin(), std::ranges::max);
    *this = unpack(packed);
  }
};

}  // namespace graft::core
