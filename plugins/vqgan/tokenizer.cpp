#include "tokenizer.h"

namespace vqgan {
namespace {

AutoencoderMaker read_autoencoder(const Options& options) {
  const std::string kind =
      options.choice("autoencoder.use", {"vqgan_net", "simple_cnn", "titok_net"}, "The encoder and decoder.");
  if (kind == "vqgan_net") return vqgan_net(options);
  return kind == "simple_cnn" ? simple_cnn(options) : titok_net(options);
}

/// vectors [positions, d] -> [N, d, rows, columns], laid out like `tokens`.
Tensor as_map(const Tensor& vectors, const Tensor& tokens) {
  return vectors.unflatten(0, tokens.shape()).permute({0, 3, 1, 2});
}

}  // namespace

Tokenizer::Tokenizer(const Options& options)
    : make_autoencoder_(read_autoencoder(options)), quantizer_(read_quantizer(options)) {}

void Tokenizer::build(const Scope& root, const Shape& image) {
  image_ = image;
  // Up to the quantizer, gradients pass straight through it or are stopped, and are no true derivatives.
  const Scope before = root.surrogate();
  autoencoder_ = make_autoencoder_({before / "encoder", root / "decoder"}, image);
  check_images({1, image[0], image[1], image[2]});
  to_code_ = nn::Conv2d(before / "enc2code", autoencoder_.width, quantizer_->traits().dim, 1);
  quantizer_->build(before / "quantizer");
  from_code_ = nn::Conv2d(root / "code2dec", quantizer_->traits().dim, autoencoder_.width, 1);
}

void Tokenizer::check_images(const Shape& shape) const {
  if (shape.size() != 4 || shape[1] != image_[0]) {
    throw InputError("it encodes images [N, ", image_[0], ", H, W], but it was given ",
                     graft::to_string(shape), ".");
  }
  if (autoencoder_.tokens > 0 && (shape[2] != image_[1] || shape[3] != image_[2])) {
    throw InputError("titok_net takes only the size that it is trained on, ", image_[1], "x", image_[2],
                     ", but the images are ", shape[2], "x", shape[3],
                     "; leave sample.fit on, and give data.val that size.");
  }
  if (const int64_t stride = autoencoder_.stride; shape[2] % stride != 0 || shape[3] % stride != 0) {
    throw InputError("the autoencoder shrinks images by ", stride, ", which does not divide ", shape[2], "x",
                     shape[3], "; make the data's `size` a multiple of ", stride, ".");
  }
}

void Tokenizer::check_latent(const Shape& shape) const {
  const int64_t dim = quantizer_->traits().dim;
  if (shape.size() != 4 || shape[1] != dim) {
    throw InputError("its latents are [N, ", dim, ", rows, columns], but it was given ",
                     graft::to_string(shape), ".");
  }
  if (autoencoder_.tokens > 0 && (shape[2] != 1 || shape[3] != autoencoder_.tokens)) {
    throw InputError("it decodes one row of ", autoencoder_.tokens,
                     " tokens for each image, but it was given ", shape[2], "x", shape[3], ".");
  }
}

Encoded Tokenizer::encode(const Tensor& images) const {
  check_images(images.shape());
  return quantize(to_code_(autoencoder_.encoder(images)));
}

Encoded Tokenizer::quantize(const Tensor& latent) const {
  check_latent(latent.shape());
  const graft::Autocast exact(false);
  Encoded encoded{.latent = latent.to(DType::f32)};
  encoded.vectors = encoded.latent.permute({0, 2, 3, 1}).contiguous().flatten(0, 2);
  encoded.choice = quantizer_->quantize(encoded.vectors);
  encoded.tokens = encoded.choice.indices.view({latent.size(0), latent.size(2), latent.size(3)});
  encoded.quantized = as_map(encoded.choice.values, encoded.tokens);
  return encoded;
}

Tensor Tokenizer::look_up(const Tensor& tokens) const {
  if (tokens.dim() != 3 || tokens.dtype() != DType::i64) {
    throw InputError("tokens must be int64 [N, rows, columns], but it was given ",
                     graft::to_string(tokens.shape()), ".");
  }
  const graft::Autocast exact(false);
  return as_map(quantizer_->look_up(tokens.flatten()), tokens);
}

Tensor Tokenizer::decode(const Tensor& quantized) const {
  check_latent(quantized.shape());
  return autoencoder_.decoder(from_code_(quantized)).to(DType::f32);
}

}  // namespace vqgan
