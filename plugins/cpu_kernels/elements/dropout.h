// Dropout's choices as a hash of a seed and a place, so that any thread can make any of them, and again.
#pragma once

#include "operands.h"

namespace cpu_kernels {

class Dropout {
 public:
  using Words = hn::RebindToUnsigned<Floats>;
  using Keys = hn::Vec<Words>;

  Dropout() = default;
  Dropout(double share, uint64_t seed)
      : seed_(seed),
        threshold_(static_cast<float>(share * 0x1p24)),
        factor_(static_cast<float>(1 / (1 - share))) {}

  static bool takes(double share) { return share > 0 && share < 1; }
  /// From LibTorch's generator.
  static uint64_t draw_seed();

  bool is_on() const { return threshold_ > 0; }

  /// A key for each of `lanes` streams from `first` on, by the mixing function of SplitMix64.
  Keys streams(Index first) const {
    std::array<uint32_t, lanes> keys{};
    for (auto stream = static_cast<uint64_t>(first); uint32_t& key : keys) {
      uint64_t z = seed_ + (++stream * 0x9E3779B97F4A7C15);
      z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
      z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
      key = static_cast<uint32_t>(z >> 32);
    }
    return hn::LoadU(Words(), keys.data());
  }

  /// 0 or 1 / (1 - share) at this place of each stream, by that of MurmurHash3.
  HWY_INLINE Vec factors(Keys keys, Index place) const {
    Keys z = keys + hn::Set(Words(), static_cast<uint32_t>(place) * 0x9E3779B9U);
    z = (z ^ hn::ShiftRight<16>(z)) * hn::Set(Words(), 0x85EBCA6BU);
    z = (z ^ hn::ShiftRight<13>(z)) * hn::Set(Words(), 0xC2B2AE35U);
    const Vec uniform =
        hn::ConvertTo(Floats(), hn::BitCast(hn::RebindToSigned<Floats>(), hn::ShiftRight<8>(z)));
    return hn::IfThenZeroElse(uniform < splat(threshold_), splat(factor_));
  }

 private:
  uint64_t seed_ = 0;
  float threshold_ = 0;
  float factor_ = 1;
};

}  // namespace cpu_kernels
