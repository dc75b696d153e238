// The way between images and the latents of a frozen VQGAN.
#pragma once

#include <graft/cpp/image.hpp>
#include <graft/graft.hpp>

namespace latent_diffusion {

using namespace graft;

/// Diffusion needs latents of mean 0 and variance 1, and a VQGAN's have any scale. So this also measures each
/// channel, over all the training batches so far.
class LatentSpace {
 public:
  LatentSpace() = default;
  LatentSpace(const Builder& builder, const std::string& run)
      : vqgan_(builder.open_model(run)), own_scale_(builder.data()), vqgan_scale_(vqgan_.section("data")) {
    if (!vqgan_.has("encode") || !vqgan_.has("decode"))
      throw InputError("model.vqgan is ", run, ", whose model has no methods encode and decode.");
    shape_ = raw_latents(zeros(builder.shape("image")).unsqueeze(0))[0].shape();

    // Sums of 1, z and z², by channel. They start as a negligible batch of mean 0 and variance 1.
    const Tensor prior = Tensor::from<float>({1e-6F, 0, 1e-6F}, {3, 1, 1, 1}).expand({3, shape_[0], 1, 1});
    const Scope scope = builder.network() / "latents";
    sums_ = scope.buffer("sums", prior);
    pending_ = scope.transient().buffer("pending", zeros_like(prior));
  }

  /// Of so many latents: [count, C, H, W].
  Shape shape(int64_t count) const { return {count, shape_[0], shape_[1], shape_[2]}; }

  /// The batch's images as latents. In training, it notes their moments for after_update().
  Tensor encode(const Context& context) const {
    const Tensor z = raw_latents(context.batch()["image"]);
    if (context.training())
      pending_.add_(stack({ones_like(z), z, square(z)}).mean({1, 3, 4}, true).squeeze(1) * context.share());
    return (z - mean()) / deviation();
  }

  /// latents -> pixels in [0, 1]
  Tensor decode(const Tensor& latents) const {
    return vqgan_scale_.to_pixels(vqgan_.function("decode")(latents * deviation() + mean()));
  }

  /// The moments change only here, so all micro-batches and ranks of a step see the same.
  void after_update(const Context& context) const {
    context.all_reduce(pending_);
    sums_.add_(pending_);
    pending_.zero_();
  }

 private:
  /// The VQGAN's data may have been normalised otherwise than ours.
  Tensor raw_latents(const Tensor& images) const {
    return vqgan_.function("encode")(vqgan_scale_.from_pixels(own_scale_.to_pixels(images)));
  }
  Tensor mean() const { return sums_[1] / sums_[0]; }
  Tensor deviation() const { return sqrt((sums_[2] / sums_[0] - square(mean())).clamp_min(1e-8)); }

  Map vqgan_;
  PixelScale own_scale_;
  PixelScale vqgan_scale_;
  Shape shape_;
  Tensor sums_;
  Tensor pending_;
};

}  // namespace latent_diffusion
