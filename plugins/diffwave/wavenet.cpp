#include "wavenet.h"

#include "conditioner.h"

namespace diffwave {
namespace {

class GatedBlock {
 public:
  GatedBlock(const Scope& scope, const Sizes& sizes, const WaveNetOptions& options, int64_t index)
      : last_(index + 1 == options.blocks),
        step_in_residual_(options.step_embed_in_residual),
        step_(scope / "fc_t", sizes.step[2], options.residual_channels),
        dilated_(scope / "dilated_conv_layer.conv", options.residual_channels, 2 * options.residual_channels,
                 3, int64_t{1} << (index % options.dilation_cycle)),
        conditioner_(Conditioner::of(scope, sizes, 2 * options.residual_channels)),
        residual_((last_ ? scope.unused() : scope) / "res_conv", options.residual_channels,
                  options.residual_channels),
        skip_(scope / "skip_conv", options.residual_channels, options.skip_channels) {}

  /// Advances `x`, which nothing reads after the last block, and returns the skip connection.
  Tensor operator()(Tensor& x, const Tensor& embedding, Pass& pass) const {
    const Tensor with_step = x + step_(embedding).unsqueeze(2);
    const Tensor both = dilated_(with_step, pass, conditioner_ ? (*conditioner_)(pass) : Tensor());
    static const graft::Op gated_tanh("graft::gated_tanh");
    const Tensor gated = gated_tanh.tensor({both});
    if (!last_) x = residual_(gated, pass, step_in_residual_ ? with_step : x).mul_(std::sqrt(0.5));
    return skip_(gated, pass);
  }

  int64_t reach() const { return dilated_.reach(); }

 private:
  bool last_;
  bool step_in_residual_;
  nn::Linear step_;
  NormedConv dilated_;
  std::optional<Conditioner> conditioner_;
  NormedConv residual_;
  NormedConv skip_;
};

std::vector<GatedBlock> make_gated_blocks(const Scope& scope, const Sizes& sizes,
                                          const WaveNetOptions& options) {
  std::vector<GatedBlock> blocks;
  blocks.reserve(options.blocks);
  for (int64_t index = 0; index < options.blocks; ++index)
    blocks.emplace_back(scope / index, sizes, options, index);
  return blocks;
}

class WaveNet : public Backbone {
 public:
  WaveNet(const Scope& root, const Sizes& sizes, const WaveNetOptions& options)
      : stem_(root, options.residual_channels),
        embed_(root / "residual_layer", sizes.step),
        blocks_(make_gated_blocks(root / "residual_layer.residual_blocks", sizes, options)),
        head_(root, options.skip_channels) {}

  Tensor operator()(const Tensor& noisy, const Tensor& steps, Pass& pass) const override {
    const Tensor embedding = embed_(steps);
    Tensor x = stem_(noisy, pass);
    Tensor skips;
    for (const GatedBlock& block : blocks_) {
      const Tensor skip =
          graft::is_training() ? as_region(block, x, embedding, pass) : block(x, embedding, pass);
      skips = skips.defined() ? skips.add_(skip) : skip.to(DType::f32);
    }
    return head_(skips / std::sqrt(static_cast<double>(blocks_.size())), pass);
  }

  std::optional<int64_t> reach() const override {
    int64_t total = 0;
    for (const GatedBlock& block : blocks_) total += block.reach();
    return total;
  }

 private:
  /// A training pass remembers nothing, so a copy of it will do.
  static Tensor as_region(const GatedBlock& block, Tensor& x, const Tensor& embedding, const Pass& pass) {
    const graft::Function body(
        [&block, embedding, pass](const graft::MapView& inputs, const graft::Map& outputs) {
          Tensor state = inputs["x"];
          Pass own = pass;
          outputs.set("skip", block(state, embedding, own));
          outputs.set("x", state);
        });
    const graft::Map inputs;
    inputs.set("x", x);
    const graft::Map outputs = region(body, inputs);
    x = outputs["x"];
    return outputs["skip"];
  }

  Stem stem_;
  StepEmbedding embed_;
  std::vector<GatedBlock> blocks_;
  Head head_;
};

}  // namespace

WaveNetOptions::WaveNetOptions(const graft::Options& options)
    : residual_channels(
          options.integer("wavenet.residual_channels", 64, {1, 1 << 14}, "Width of the blocks.")),
      skip_channels(
          options.integer("wavenet.skip_channels", 64, {1, 1 << 14}, "Width of the skip connections.")),
      blocks(options.integer("wavenet.blocks", 30, {1, 1024}, "The number of residual blocks.")),
      dilation_cycle(options.integer("wavenet.dilation_cycle", 10, {1, 20},
                                     "The dilation doubles in each block, and is 1 again after this many.")),
      step_embed_in_residual(options.flag("wavenet.step_embed_in_residual", false,
                                          "Keep the step's embedding in the residual path, as the published "
                                          "WaveNet weights of albertfgu/diffwave-sashimi need.")) {}

std::unique_ptr<Backbone> make_wavenet(const Scope& root, const Sizes& sizes, const WaveNetOptions& options) {
  return std::make_unique<WaveNet>(root, sizes, options);
}

}  // namespace diffwave
