// The discrete Fourier transform, for the loader's threads. LibTorch's would enrol each of them with OpenMP,
// which then takes the cores for oversubscribed and slows the step.
#pragma once

#include <complex>
#include <vector>

namespace graft::core {

/// X[k] = sum of x[j] exp(-2 pi i jk / n), in O(n log n) for any n. Threads may share one.
class Fourier {
 public:
  using Values = std::vector<std::complex<double>>;

  explicit Fourier(size_t size);

  /// Transforms `size` values in place.
  void operator()(Values& values) const;

 private:
  void power_of_two(Values& values) const;

  size_t size_;
  std::vector<size_t> reversed_;
  Values twiddles_;  ///< Those of the stage that joins halves of length h start at index h.
  Values chirp_;     ///< Empty if the size is a power of two.
  Values chirp_spectrum_;
};

}  // namespace graft::core
