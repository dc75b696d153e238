// Contiguous copies of permuted tensors, such as an image's patches, whose innermost axis is so short that
// LibTorch spends its time on stepping through the others.
#include "operators.h"
#include "tasks.h"

namespace cpu_kernels {
namespace {

/// Where each element of these axes lies, in the order of a contiguous tensor.
std::vector<Index> offsets_of(std::span<const Index> shape, std::span<const Index> strides) {
  std::vector<Index> offsets{0};
  for (size_t axis = shape.size(); axis-- > 0;) {
    const size_t inner = offsets.size();
    offsets.resize(inner * shape[axis]);
    for (size_t i = inner; i < offsets.size(); ++i) offsets[i] = offsets[i - inner] + strides[axis];
  }
  return offsets;
}

}  // namespace

Results clone(Arguments args) {
  if (args[1].kind != GRAFT_VALUE_FORMAT || args[1].as.integer != GRAFT_FORMAT_CONTIGUOUS) return {};
  const Operand x(args[0]);
  if (!x.is_float32() || x.rank() < 3 || x.shape.back() > 8 || x.is_contiguous()) return {};
  size_t split = x.shape.size();
  Index length = 1;
  while (split > 0 && length * x.shape[split - 1] <= 4096) length *= x.shape[--split];
  if (length < 64) return {};

  const std::vector<Index> starts = offsets_of(x.shape.first(split), x.strides);
  const std::vector<Index> offsets = offsets_of(x.shape.subspan(split), x.strides.subspan(split));
  const Operand y = Operand::make(x.shape);
  run_ranges(std::ssize(starts), length * 4, [&](Range part) {
    for (Index row = part.begin; row < part.end; ++row) {
      std::ranges::transform(offsets, y.data + (row * length),
                             [from = x.data + starts[row]](Index offset) { return from[offset]; });
    }
  });
  return {y.tensor};
}

}  // namespace cpu_kernels
