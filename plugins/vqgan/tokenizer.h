// The network `model`: encoder, quantizer and decoder.
#pragma once

#include "autoencoders.h"
#include "quantizers.h"

namespace vqgan {

/// All that lies between the encoder and the decoder. The numbers are float32 under any precision.
struct Encoded {
  Tensor latent;     ///< [N, d, rows, columns], before the quantizer
  Tensor quantized;  ///< The same, after it
  Tensor tokens;     ///< [N, rows, columns], int64
  Tensor vectors;    ///< `latent` as [positions, d]
  Quantized choice;  ///< What the quantizer made of those
};

class Tokenizer {
 public:
  explicit Tokenizer(const Options& options);
  void build(const Scope& root, const Shape& image);

  Quantizer& quantizer() const { return *quantizer_; }
  const Autoencoder& autoencoder() const { return autoencoder_; }

  /// images [N, C, H, W]. Images that the networks cannot take are an InputError.
  Encoded encode(const Tensor& images) const;
  /// latent [N, d, rows, columns]
  Encoded quantize(const Tensor& latent) const;
  /// tokens [N, rows, columns], each below the number of codes -> `quantized`
  Tensor look_up(const Tensor& tokens) const;
  /// quantized [N, d, rows, columns] -> float32 images
  Tensor decode(const Tensor& quantized) const;

 private:
  void check_images(const Shape& shape) const;
  void check_latent(const Shape& shape) const;

  AutoencoderMaker make_autoencoder_;
  std::unique_ptr<Quantizer> quantizer_;
  Shape image_;
  Autoencoder autoencoder_;
  nn::Conv2d to_code_;
  nn::Conv2d from_code_;
};

}  // namespace vqgan
