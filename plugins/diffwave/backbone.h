// The network ε(x, t, mel), as the training step and the sampler see it.
#pragma once

#include <unordered_map>

#include "common.h"

namespace diffwave {

/// Remembers a tensor for each layer, if it is told to.
class Memo {
 public:
  explicit Memo(bool remembers) : remembers_(remembers) {}

  template <class Compute>
  Tensor operator()(const void* layer, const Compute& compute) {
    if (!remembers_) return compute();
    Tensor& known = known_[layer];
    if (!known.defined()) known = compute();
    return known;
  }
  void forget() { known_.clear(); }

 private:
  bool remembers_;
  std::unordered_map<const void*, Tensor> known_;
};

/// What one or more calls of a backbone share. The sampler makes many calls with the same weights and
/// the same mel, and has all that depends on nothing else remembered.
struct Pass {
  Pass(Tensor its_mel, Span clip, bool repeated)
      : mel(std::move(its_mel)), window(clip), part(clip), weights(repeated), conditions(repeated) {}

  void move_window(Span next) {
    if (std::exchange(window, next) != next) conditions.forget();
  }

  Tensor mel;       ///< Of the whole clip, [N, bands, F]; undefined for an unconditional model.
  Span window;      ///< Where the mel is upsampled.
  Span part;        ///< Where the next call's audio lies, inside the window.
  Memo weights;     ///< Functions of the parameters.
  Memo conditions;  ///< Functions of the parameters and the window.
};

/// The sizes that both backbones have.
struct Sizes {
  graft::Shape step;      ///< The widths of the step's sinusoids, and after each of its two layers.
  graft::Shape upsample;  ///< The factors from the mel's frames to samples.
  int64_t bands = 0;      ///< Of the mel; 0 for an unconditional model.
  int64_t length = 0;     ///< Of the training clips; −1 if it varies.
};

class Backbone {
 public:
  virtual ~Backbone() = default;

  /// noisy [N, 1, L], steps [N] or [1] (real numbers) -> the estimate of the noise [N, 1, L].
  virtual Tensor operator()(const Tensor& noisy, const Tensor& steps, Pass& pass) const = 0;
  /// How many samples an output sees on each side, if it does not see the whole clip.
  virtual std::optional<int64_t> reach() const = 0;
  /// Brings tensors from another trainer into the form that is trained here.
  virtual void adopt(const graft::Map& /*weights*/) const {}
};

}  // namespace diffwave
