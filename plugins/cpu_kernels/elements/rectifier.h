// ReLU and leaky ReLU, for whose derivative one bit of each element is enough.
#pragma once

#include "streams.h"

namespace cpu_kernels {

/// It works on stretches of one array, which must begin at a multiple of `lanes`.
class Rectifier {
 public:
  /// An absent one, which only copies.
  Rectifier() = default;
  /// `signs` has `bytes_for` the whole array.
  Rectifier(float slope, void* signs) : slope_(slope), signs_(static_cast<uint8_t*>(signs)) {}

  static Index bytes_for(Index count) { return divide_up(count, lanes) * bytes_each; }
  explicit operator bool() const { return signs_ != nullptr; }

  /// `to` and `from` point at the stretch, and may be the same.
  HWY_FLATTEN void apply(Range stretch, Numbers to, Numbers from, const Writer& write) const {
    for_vectors(stretch.size(), [&, own = *this, to, from](Index i, Index n) {
      Vec x = load(from + i, n);
      if (own) {
        hn::StoreMaskBits(Floats(), x <= splat(0), own.signs_at(stretch.begin + i));
        x = own.through(x <= splat(0), x);
      }
      write(to + i, x, n);
    });
  }

  /// Takes a gradient through the stretch that `apply` has seen.
  HWY_FLATTEN void differentiate(Range stretch, Numbers to, Numbers from, const Writer& write) const {
    for_vectors(stretch.size(), [&, own = *this, to, from](Index i, Index n) {
      const Vec g = load(from + i, n);
      write(to + i, own ? own.through(hn::LoadMaskBits(Floats(), own.signs_at(stretch.begin + i)), g) : g, n);
    });
  }

 private:
  static constexpr Index bytes_each = divide_up(lanes, 8);

  uint8_t* signs_at(Index element) const { return signs_ + (element / lanes * bytes_each); }
  /// A ReLU gives zero also for an infinity.
  HWY_INLINE Vec through(hn::Mask<Floats> is_off, Vec value) const {
    return hn::IfThenElse(is_off, slope_ == 0 ? splat(0) : value * splat(slope_), value);
  }

  float slope_ = 0;
  uint8_t* signs_ = nullptr;
};

}  // namespace cpu_kernels
