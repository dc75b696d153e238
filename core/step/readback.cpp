#include "step/readback.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/stack.h>

#include "runtime/modes.h"

namespace graft::core {

Readings read_back(const PendingReadings& pending, const Group& group) {
  const ControlFlags::Packed flags = pending.flags.pack();
  std::vector<float> from_host(flags.begin(), flags.end());
  for (const std::vector<float>& used : pending.used_parameters)
    from_host.insert(from_host.end(), used.begin(), used.end());
  const Tensor shared = at::cat({at::stack(pending.must_be_finite).isfinite().logical_not().to(at::kFloat),
                                 at::from_blob(from_host.data(), {std::ssize(from_host)})
                                     .to(run_device(), at::kFloat, /*non_blocking=*/true)});
  group.all_reduce(shared, GRAFT_REDUCE_MAX);

  std::vector<Tensor> local = pending.gradient_norms;
  for (const Tensor& metric : pending.metrics) local.push_back(metric.to(run_device()));
  const Array numbers = to_array(at::cat({shared, at::stack(local)}));

  // In the order in which they were packed above.
  auto unpack = [next = numbers.as<float>().begin()](size_t count) mutable {
    const auto first = std::exchange(next, next + static_cast<ptrdiff_t>(count));
    return std::vector(first, next);
  };
  Readings readings;
  for (const float failed : unpack(pending.must_be_finite.size())) readings.is_finite.push_back(failed == 0);
  readings.flags = ControlFlags::unpack(unpack(flags.size()));
  for (const std::vector<float>& used : pending.used_parameters)
    readings.used_parameters.push_back(unpack(used.size()));
  readings.gradient_norms = unpack(pending.gradient_norms.size());
  readings.metrics = unpack(pending.metrics.size());
  return readings;
}

ControlFlags agree_on(const ControlFlags& own, const Group& group) {
  ControlFlags::Packed packed = own.pack();
  group.all_reduce(at::from_blob(packed.data(), {std::ssize(packed)}), GRAFT_REDUCE_MAX);
  return ControlFlags::unpack(packed);
}

}  // namespace graft::core
