#include "step/readback.h"

#include <cmath>

namespace graft::core {

UpdateReport Readback::read() const {
  const Tensor& values = numbers_.get();
  const std::span numbers(values.const_data_ptr<float>(), static_cast<size_t>(values.numel()));
  const auto& [stage, checks, networks, metrics] = *layout_;
  UpdateReport report{.loss_scale = numbers.back()};
  const size_t first_network = checks.size() - networks.size();
  for (size_t i = 0; i < checks.size(); ++i) {
    if (!std::isnan(numbers[i])) continue;
    report.non_finite = checks[i];
    // A loss that is computed from a gradient that a plugin took, like a gradient penalty, fails along with
    // it.
    report.only_overflowed = i >= first_network || std::isnan(numbers[first_network - 1]);
    return report;
  }
  size_t next = checks.size();
  for (const std::string& network : networks)
    report.metrics.add("grad_norm/" + network, numbers[next++] / report.loss_scale);
  for (const auto& [name, weight] : metrics) report.metrics.add(name, numbers[next++], weight);
  return report;
}

}  // namespace graft::core
