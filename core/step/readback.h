// The numbers of one update on their way to the host, which reads them when it needs them.
#pragma once

#include "base/means.h"
#include "runtime/transfer.h"

namespace graft::core {

/// What the numbers are, in their order. The loss scale comes last.
struct ReadbackLayout {
  std::string stage;
  /// 0 for each value that was finite on all ranks, and else NaN. These words name it in a message. The
  /// networks' gradients are the last, and before them come those that a plugin took.
  std::vector<std::string> checks;
  std::vector<std::string> networks;                    ///< The norms of their scaled gradients.
  std::vector<std::pair<std::string, double>> metrics;  ///< With their weights.
};

struct UpdateReport {
  /// Whether it was skipped in the usual course of fp16's loss scaling.
  bool needs_lower_scale() const { return only_overflowed && loss_scale > 1; }

  std::string non_finite;  ///< Names the first value that was NaN or infinite on any rank; "" if none was.
  bool only_overflowed = false;  ///< Only gradients overflowed, which a lower loss scale may cure.
  double loss_scale = 1;
  Means metrics;  ///< None if it was skipped.
};

class Readback {
 public:
  Readback(std::shared_ptr<const ReadbackLayout> layout, const Tensor& numbers)
      : layout_(std::move(layout)), numbers_(numbers) {}

  const std::string& stage() const { return layout_->stage; }
  /// Waits, unless the device has got that far.
  UpdateReport read() const;

 private:
  std::shared_ptr<const ReadbackLayout> layout_;
  Download numbers_;
};

}  // namespace graft::core
