// The rules that turn a vector into one of K codes. They work in float32, with autocast off.
#pragma once

#include "common.h"

namespace vqgan {

struct Quantized {
  Tensor values;   ///< [P, d]: the codes, with the gradient that the encoder learns by.
  Tensor codes;    ///< [P, d]: the same numbers, with the gradient that the codebook learns by.
  Tensor indices;  ///< [P], int64
};

class Quantizer {
 public:
  struct Traits {
    int64_t size = 0;            ///< K
    int64_t dim = 0;             ///< d
    bool commits = true;         ///< Whether the commitment loss applies.
    bool trains_codes = false;   ///< Whether the codebook loss does.
    bool has_entropy = true;     ///< Whether the entropy loss does,
    bool needs_entropy = false;  ///< and whether it is on by default.
  };

  Quantizer() = default;
  Quantizer(const Quantizer&) = delete;
  Quantizer& operator=(const Quantizer&) = delete;
  virtual ~Quantizer() = default;

  const Traits& traits() const { return traits_; }

  virtual void build(const Scope& /*scope*/) {}
  /// z [P, d]
  virtual Quantized quantize(const Tensor& z) const = 0;
  /// indices [P] -> the codes [P, d] that quantize() gives with them.
  virtual Tensor look_up(const Tensor& indices) const = 0;

  virtual Tensor codebook_loss(const Tensor& z, const Quantized& result) const {
    return mse_loss(result.codes, z.detach());
  }
  virtual Tensor entropy(const Tensor& /*z*/) const { return {}; }

  /// Is shown each micro-batch of a training step,
  virtual void observe(const Tensor& /*z*/, const Tensor& /*indices*/) {}
  /// and then told of the update, unless that was skipped.
  virtual void after_update(const Context& /*context*/) {}

 protected:
  Traits traits_;
};

/// Reads the section `quantizer`.
std::unique_ptr<Quantizer> read_quantizer(const Options& options);

}  // namespace vqgan
