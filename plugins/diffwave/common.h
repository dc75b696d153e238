// What all parts of the plugin share.
#pragma once

#include <graft/graft.hpp>

#include <numeric>

namespace diffwave {

using graft::DType;
using graft::InputError;
using graft::Range;
using graft::Scope;
using graft::Tensor;
namespace nn = graft::nn;

/// The positions first, ..., end − 1 of a clip.
struct Span {
  int64_t first = 0;
  int64_t end = 0;

  int64_t length() const { return end - first; }
  Span widened(int64_t margin) const { return {first - margin, end + margin}; }
  Span inside(Span other) const { return {std::max(first, other.first), std::min(end, other.end)}; }
  Span counted_from(int64_t origin) const { return {first - origin, end - origin}; }
  bool operator==(const Span&) const = default;
};

inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

inline int64_t product(const graft::Shape& factors) {
  return std::accumulate(factors.begin(), factors.end(), int64_t{1}, std::multiplies());
}

/// A span of the last axis. The whole is returned as it is, because a slice costs a copy in backward.
inline Tensor cut(const Tensor& x, Span span) {
  return span.length() == x.size(-1) ? x : x.narrow(-1, span.first, span.length());
}

/// Appends zeros to the last axis, if it is shorter than `length`.
inline Tensor extend(const Tensor& x, int64_t length) {
  return x.size(-1) >= length ? x : pad(x, {0, length - x.size(-1)});
}

}  // namespace diffwave
