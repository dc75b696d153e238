// Copying strided elements into row-major order.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

namespace graft::core {

struct StridedAxis {
  int64_t length;
  int64_t stride;  ///< In bytes.
};

/// Copies a run of `run` bytes from each place that the axes reach, and returns the end of the copy.
inline std::byte* gather(const std::byte* in, std::span<const StridedAxis> axes, size_t run, std::byte* out) {
  if (axes.empty()) return std::copy_n(in, run, out);
  for (int64_t i = 0; i < axes[0].length; ++i) {
    out = gather(in + (i * axes[0].stride), axes.subspan(1), run, out);
  }
  return out;
}

}  // namespace graft::core
