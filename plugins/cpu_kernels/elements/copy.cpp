// Copies of permuted tensors: images that change their layout, and tensors such as an image's patches, whose
// innermost axis is so short that LibTorch spends its time on stepping through the others.
#include "operators.h"
#include "product/matrix.h"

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

/// Contiguous images as channels-last ones, or the other way round.
Tensor turned_images(const Operand& x, graft::Format format) {
  const Operand y = Operand::make(x.shape, DType::f32, format);
  const Index channels = x.shape[1];
  const Index pixels = x.shape[2] * x.shape[3];
  const Split parts = Split::at_most({0, pixels}, (8 << 10) / channels, line);
  run_ranges(x.shape[0] * parts.count(), 8 * parts.longest() * channels, [&](Range tasks) {
    for (Index task = tasks.begin; task < tasks.end; ++task) {
      const Index start = task / parts.count() * channels * pixels;
      const Range part = parts[task % parts.count()];
      const auto planes = [&](const Operand& of) {
        return Matrix{of.data + start + part.begin, channels, part.size(), pixels};
      };
      const auto rows = [&](const Operand& of) {
        return Matrix{of.data + start + (part.begin * channels), part.size(), channels, channels};
      };
      format == graft::Format::contiguous ? transpose(rows(x), planes(y)) : transpose(planes(x), rows(y));
    }
  });
  return y.tensor;
}

}  // namespace

Results clone(Arguments args) {
  if (args[1].kind != GRAFT_VALUE_FORMAT) return {};
  const Operand x(args[0]);
  const Index format = args[1].as.integer;
  if (!x.is_float32()) return {};
  if (x.rank() == 4 && x.is_contiguous() != x.is_channels_last() &&
      format == (x.is_contiguous() ? GRAFT_FORMAT_CHANNELS_LAST : GRAFT_FORMAT_CONTIGUOUS))
    return {turned_images(x, static_cast<graft::Format>(format))};
  if (format != GRAFT_FORMAT_CONTIGUOUS || x.rank() < 3 || x.shape.back() > 8 || x.is_contiguous()) return {};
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
