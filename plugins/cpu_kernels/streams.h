// Results that are too large to stay in a cache. An ordinary store first reads its line from memory, which
// takes as long as reading an operand.
#pragma once

#include <hwy/cache_control.h>

#include "product/matrix.h"

namespace cpu_kernels {

/// Whether to write a contiguous matrix past the caches. Its rows must be whole lines.
inline bool streaming_pays(const AnyMatrix& result) {
  constexpr Index bytes_per_thread = 2 << 20;
  const Index row_bytes = result.columns * result.data.bytes_each();
  return (reinterpret_cast<intptr_t>(result.data.address()) | row_bytes) % line_bytes == 0 &&
         result.rows * row_bytes > bytes_per_thread * thread_count();
}

/// Stores vectors, past the caches if it is told so. A line should be filled without delay. Other
/// threads may read them when it is gone.
class Writer {
 public:
  explicit Writer(bool streams) : streams_(streams) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() {
    if (streams_) hwy::FlushStream();
  }

  HWY_INLINE void operator()(float* to, Vec value, Index count) const {
    streams_ ? hn::Stream(value, Floats(), to) : store(to, value, count);
  }
  HWY_INLINE void operator()(Bfloat16* to, Vec value, Index count) const {
    streams_ ? hn::Stream(to_halves(value), Halves(), to) : store(to, value, count);
  }
  HWY_INLINE void operator()(Numbers to, Vec value, Index count) const {
    to.is_narrow() ? (*this)(to.halves(), value, count) : (*this)(to.floats(), value, count);
  }

 private:
  bool streams_;
};

}  // namespace cpu_kernels
