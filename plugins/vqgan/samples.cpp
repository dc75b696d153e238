#include "samples.h"

namespace vqgan {
namespace {

/// Runs `work` on a few samples at a time, so that memory does not grow with their number.
Tensor in_pieces(const Context& context, const Tensor& samples,
                 const std::function<Tensor(const Tensor&)>& work) {
  constexpr int64_t piece_size = 4;
  std::vector<Tensor> pieces = samples.split(piece_size);
  int64_t done = 0;
  for (Tensor& piece : pieces) {
    context.progress(done++, std::ssize(pieces));
    piece = work(piece);
  }
  return graft::cat(pieces);
}

/// Repeats the last row and column until the sides are multiples of `stride`.
Tensor padded(const Tensor& images, int64_t stride) {
  const auto lack = [&](int64_t axis) { return (stride - (images.size(axis) % stride)) % stride; };
  return pad(images, {0, lack(3), 0, lack(2)}, "replicate");
}

/// The tokens in a file of the user's, checked, as int64 [N, rows, columns].
Tensor read_tokens(const graft::MapView& file, const std::string& name, const Tokenizer& tokenizer) {
  const std::vector<std::string> keys = file.keys();
  if (!file.has("tokens") && keys.size() != 1)
    throw InputError(name, " is no picture, and has no tensor called 'tokens'; give one or the other.");
  const Tensor stored = file[file.has("tokens") ? "tokens" : keys[0]];
  constexpr std::array integers{DType::u8, DType::i8, DType::i16, DType::i32, DType::i64};
  if (std::ranges::count(integers, stored.dtype()) == 0)
    throw InputError(name, " must hold token indices, which are integers; convert it to int64.");

  Tensor tokens = stored.to(DType::i64);
  const bool one_row = tokenizer.autoencoder().tokens > 0;
  if (tokens.dim() == 1 && one_row) tokens = tokens.unsqueeze(0);
  if (tokens.dim() == 2) tokens = tokens.unsqueeze(one_row ? 1 : 0);
  if (tokens.dim() != 3 || tokens.numel() == 0) {
    throw InputError(name, " must hold tokens [rows, columns] or [N, rows, columns], but it has the shape ",
                     graft::to_string(stored.shape()), ".");
  }
  const int64_t size = tokenizer.quantizer().traits().size;
  for (const int64_t extreme : {tokens.min().item<int64_t>(), tokens.max().item<int64_t>()}) {
    if (extreme < 0 || extreme >= size) {
      throw InputError(name, " has the token ", extreme, ", but this model's run from 0 to ", size - 1,
                       "; decode it with the model that encoded it.");
    }
  }
  return tokens;
}

}  // namespace

Sampler::Sampler(const Options& options)
    : tokens_only_(options.flag("tokens_only", false, "Write only the images' tokens, and decode nothing.")) {
}

void Sampler::operator()(const Context& context, const Tokenizer& tokenizer,
                         const graft::PixelScale& scale) const {
  const auto decode = [&](const Tensor& tokens) {
    return scale.to_pixels(tokenizer.decode(tokenizer.look_up(tokens)));
  };
  const graft::MapView input = context.input();
  const std::string name(context.input_name());
  if (!input.has("image")) {
    context.emit_images("decoded", in_pieces(context, read_tokens(input, name, tokenizer), decode));
    return;
  }

  const Tensor images = input["image"];
  if (images.dim() != 4 || images.dtype() != DType::f32 || images.numel() == 0)
    throw InputError(name, ": 'image' must be float32 [N, C, H, W], scaled like the training data.");
  const Tensor tokens = in_pieces(context, padded(images, tokenizer.autoencoder().stride),
                                  [&](const Tensor& piece) { return tokenizer.encode(piece).tokens; });
  if (tokens_only_ || !name.empty()) context.emit_tensor("tokens", tokens);
  if (tokens_only_) return;

  const Tensor made =
      in_pieces(context, tokens, decode).narrow(2, 0, images.size(2)).narrow(3, 0, images.size(3));
  if (!name.empty()) context.emit_images("reconstruction", made);
  const auto pairs_in_a_row =
      static_cast<int64_t>(std::ceil(std::sqrt(static_cast<double>(images.size(0)) / 2)));
  context.emit_images("comparison", graft::stack({scale.to_pixels(images), made}, 1).flatten(0, 1),
                      {.columns = 2 * pairs_in_a_row});
}

}  // namespace vqgan
