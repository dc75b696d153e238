// Randomness without state to save: every stream is a function of a key.
// Resumed runs depend on these numbers, so the formulas here never change.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace graft::core {

/// Names a stream. Keys form a tree: `Key(seed) / "draw" / step / "noise"`.
class Key {
 public:
  explicit Key(uint64_t seed) : bits_(seed) {}
  Key operator/(int64_t index) const;
  Key operator/(std::string_view name) const;
  uint64_t bits() const { return bits_; }

 private:
  uint64_t bits_;
};

/// The SplitMix64 sequence of a key. The distributions are written out here because those of the
/// standard library differ from one implementation to the next.
class Random {
 public:
  /// The state advances by this much. In each round, an output is shifted right onto itself and multiplied.
  static constexpr uint64_t gamma = 0x9e3779b97f4a7c15;
  static constexpr std::array<std::pair<int, uint64_t>, 3> rounds{
      {{30, 0xbf58476d1ce4e5b9}, {27, 0x94d049bb133111eb}, {31, 1}}};

  explicit Random(Key key) : state_(key.bits()) {}

  uint64_t bits();
  /// In [0, 1).
  double uniform();
  double uniform(double low, double high) { return low + ((high - low) * uniform()); }
  /// In [0, limit).
  int64_t below(int64_t limit);

  void fill_normal(std::span<float> values);
  /// In [0, 1).
  void fill_uniform(std::span<float> values);

 private:
  uint64_t state_;
};

/// Entry `index` of a random permutation of [0, size), in constant time and memory.
int64_t permuted(Key key, int64_t index, int64_t size);

}  // namespace graft::core
