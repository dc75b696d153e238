// Radix 2 for powers of two. Other sizes become a convolution with a chirp (Bluestein's method).
#include "data/transforms/fourier.h"

#include <bit>
#include <numbers>

namespace graft::core {
namespace {

using Complex = std::complex<double>;

/// operator* goes out of its way for infinities, which is slow.
Complex times(const Complex& a, const Complex& b) {
  return {(a.real() * b.real()) - (a.imag() * b.imag()), (a.real() * b.imag()) + (a.imag() * b.real())};
}

/// exp(-pi i numerator / denominator).
Complex half_turns(size_t numerator, size_t denominator) {
  return std::polar(1.0,
                    -std::numbers::pi * static_cast<double>(numerator) / static_cast<double>(denominator));
}

}  // namespace

Fourier::Fourier(size_t size) : size_(size) {
  const size_t padded = std::has_single_bit(size) ? size : std::bit_ceil((2 * size) - 1);
  reversed_.resize(padded);
  twiddles_.resize(padded);
  for (size_t i = 1; i < padded; ++i) {
    reversed_[i] = (reversed_[i / 2] / 2) + (i % 2 * (padded / 2));
    twiddles_[i] = half_turns(i - std::bit_floor(i), std::bit_floor(i));
  }
  if (padded == size) return;

  chirp_spectrum_.resize(padded);
  for (size_t i = 0; i < size; ++i) {
    chirp_.push_back(half_turns(i * i % (2 * size), size));
    chirp_spectrum_[i] = chirp_spectrum_[(padded - i) % padded] =
        std::conj(chirp_[i]) / static_cast<double>(padded);
  }
  power_of_two(chirp_spectrum_);
}

void Fourier::operator()(Values& values) const {
  if (chirp_.empty()) {
    power_of_two(values);
    return;
  }
  for (size_t i = 0; i < size_; ++i) values[i] = times(values[i], chirp_[i]);
  values.resize(chirp_spectrum_.size());
  power_of_two(values);
  // Between two conjugations, the forward transform is the inverse.
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::conj(times(values[i], chirp_spectrum_[i]));
  power_of_two(values);
  values.resize(size_);
  for (size_t i = 0; i < size_; ++i) values[i] = times(std::conj(values[i]), chirp_[i]);
}

void Fourier::power_of_two(Values& values) const {
  const size_t size = values.size();
  for (size_t i = 0; i < size; ++i) {
    if (i < reversed_[i]) std::swap(values[i], values[reversed_[i]]);
  }
  for (size_t half = 1; half < size; half *= 2) {
    for (size_t start = 0; start < size; start += 2 * half) {
      for (size_t i = 0; i < half; ++i) {
        const Complex odd = times(values[start + half + i], twiddles_[half + i]);
        values[start + half + i] = values[start + i] - odd;
        values[start + i] += odd;
      }
    }
  }
}

}  // namespace graft::core
