#include "base/random.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace graft::core {
namespace {

/// SplitMix64's output function: a bijection in which every input bit affects every output bit.
uint64_t mix(uint64_t x) {
  constexpr auto rounds = Random::rounds;
  x = (x ^ (x >> rounds[0].first)) * rounds[0].second;
  x = (x ^ (x >> rounds[1].first)) * rounds[1].second;
  return (x ^ (x >> rounds[2].first)) * rounds[2].second;
}

}  // namespace

Key Key::operator/(int64_t index) const {
  return Key(mix(mix(bits_ + Random::gamma) + static_cast<uint64_t>(index)));
}

Key Key::operator/(std::string_view name) const {
  Key key = *this / static_cast<int64_t>(name.size());
  for (const char letter : name) key = key / static_cast<int64_t>(static_cast<unsigned char>(letter));
  return key;
}

uint64_t Random::bits() { return mix(state_ += gamma); }

double Random::uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

int64_t Random::below(int64_t limit) { return static_cast<int64_t>(bits() % static_cast<uint64_t>(limit)); }

void Random::fill_normal(std::span<float> values) {
  for (size_t i = 0; i < values.size(); i += 2) {  // Box-Muller
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    const double angle = 2 * std::numbers::pi * uniform();
    values[i] = static_cast<float>(radius * std::cos(angle));
    if (i + 1 < values.size()) values[i + 1] = static_cast<float>(radius * std::sin(angle));
  }
}

void Random::fill_uniform(std::span<float> values) {
  for (float& value : values) value = static_cast<float>(bits() >> 40) * 0x1p-24F;
}

int64_t permuted(Key key, int64_t index, int64_t size) {
  // A Feistel network permutes the next power of four. Applying it until the result is below
  // `size` again permutes [0, size).
  constexpr int64_t rounds = 8;
  const auto limit = static_cast<uint64_t>(size);
  const int half = std::max(2, (64 - std::countl_zero(limit - 1) + 1) / 2);
  const uint64_t mask = (uint64_t{1} << half) - 1;
  auto x = static_cast<uint64_t>(index);
  do {
    for (int64_t round = 0; round < rounds; ++round) {
      const uint64_t right = x & mask;
      x = (right << half) | ((x >> half) ^ (mix((key / round).bits() + right) & mask));
    }
  } while (x >= limit);
  return static_cast<int64_t>(x);
}

}  // namespace graft::core
