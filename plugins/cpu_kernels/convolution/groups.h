// A grouped convolution as several plain ones, each on some of the channels.
#pragma once

#include "convolution/convolution.h"

namespace cpu_kernels {

/// Groups that are narrower than a panel go together, under a weight that has zeros between their blocks.
class Groups {
 public:
  /// The weight of `whole` has only a group's inputs for each output.
  Groups(const Convolution& whole, Index groups);

  /// What an algorithm must suit.
  Convolution first() const { return part(0, whole_.weight); }

  void compute_y(const Algorithm& algorithm, const float* bias) const;
  void compute_x(const Algorithm& algorithm, const float* bias) const;
  void compute_weight(const Algorithm& algorithm) const;

 private:
  Convolution part(Index index, Numbers weight) const;
  /// Calls `body` with each part and its index. The weight is an input, or else the result.
  void for_parts(bool reads_weight, const std::function<void(const Convolution&, Index)>& body) const;

  Convolution whole_;
  Index groups_;
  Index together_ = 1;
};

}  // namespace cpu_kernels
