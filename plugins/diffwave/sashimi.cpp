#include "sashimi.h"

#include "conditioner.h"
#include "s4.h"

namespace diffwave {
namespace {

/// One resolution of the U-Net.
struct Level {
  int64_t width;
  int64_t pooling;  ///< Samples for each position.
};

/// s·(x − mean + m)/deviation, over the channels of each position.
class ChannelNorm {
 public:
  explicit ChannelNorm(const Scope& scope)
      : m_(scope.parameter("m", graft::zeros(1))), s_(scope.parameter("s", graft::ones(1))) {}

  Tensor operator()(const Tensor& input) const {
    const Tensor x = input.to(DType::f32);
    const Tensor centred = x - x.mean({1}, true);
    const Tensor variance = (centred * centred).mean({1}, true);
    // An epsilon would change what trained weights compute. Only where all channels agree is nothing divided.
    const Tensor scale = s_ * rsqrt(variance.masked_fill(variance < 1e-12, 1));
    return addcmul(m_ * scale, centred, scale);
  }

 private:
  Tensor m_;
  Tensor s_;
};

class S4Block {
 public:
  S4Block(const Scope& scope, const Sizes& sizes, const SashimiOptions& options, Level level)
      : step_(scope / "fc_t", sizes.step[2], level.width),
        s4_(scope / "layer", level.width, options.kernel_length / level.pooling),
        widen_(scope / "ff.ff.0.conv", level.width, options.ff_expand * level.width),
        narrow_(scope / "ff.ff.2.conv", options.ff_expand * level.width, level.width),
        first_norm_(scope / "norm1"),
        second_norm_(scope / "norm2"),
        conditioner_(Conditioner::of(scope, sizes, level.width, {level.pooling, options.truncate_mel})) {}

  Tensor operator()(const Tensor& input, const Tensor& embedding, Pass& pass) const {
    Tensor x = input + s4_(first_norm_(input) + step_(embedding).unsqueeze(2), pass);
    if (conditioner_) x = x + extend((*conditioner_)(pass), x.size(2));
    return narrow_(gelu(widen_(second_norm_(x), pass)), pass, x);
  }

  const S4& s4() const { return s4_; }

 private:
  nn::Linear step_;
  S4 s4_;
  NormedConv widen_;
  NormedConv narrow_;
  ChannelNorm first_norm_;
  ChannelNorm second_norm_;
  std::optional<Conditioner> conditioner_;
};

/// An entry of one of the U-Net's three lists.
struct Layer {
  std::function<Tensor(const Tensor& x, const Tensor& embedding, Pass& pass)> apply;
  bool skip = true;  ///< On the way up: whether a skip connection is added after it.
};

/// Folds neighbouring positions into the channels, and mixes those.
Layer down_pool(const Scope& scope, Level from, Level to) {
  const int64_t factor = to.pooling / from.pooling;
  const NormedConv mix(scope / "linear.conv", from.width * factor, to.width);
  return {[=](const Tensor& x, const Tensor& /*embedding*/, Pass& pass) {
    return mix(x.unflatten(2, {-1, factor}).transpose(2, 3).flatten(1, 2), pass);
  }};
}

Layer up_pool(const Scope& scope, Level from, Level to) {
  const int64_t factor = from.pooling / to.pooling;
  const NormedConv mix(scope / "linear.conv", from.width, to.width * factor);
  return {[=](const Tensor& x, const Tensor& /*embedding*/, Pass& pass) {
    return mix(x, pass).unflatten(1, {-1, factor}).transpose(2, 3).flatten(2);
  }};
}

class Sashimi : public Backbone {
 public:
  Sashimi(const Scope& root, const Sizes& sizes, const SashimiOptions& options)
      : multiple_(product(options.pool)),
        stem_(root, options.width),
        embed_(root, sizes.step),
        norm_(root / "norm"),
        head_(root, options.width) {
    const auto add_blocks = [&](std::vector<Layer>& list, const char* list_name, Level level) {
      for (int64_t i = 0; i < options.blocks; ++i) {
        const std::string name = graft::str(list_name, '.', list.size());
        const S4Block block(root / name, sizes, options, level);
        s4_layers_.emplace_back(name + ".layer.", block.s4());
        list.push_back({block, options.unet});
      }
    };
    std::vector<Level> levels{{options.width, 1}};
    for (const int64_t factor : options.pool) {
      const Level level = levels.back();
      if (options.unet) add_blocks(down_, "d_layers", level);
      levels.push_back({level.width * options.expand, level.pooling * factor});
      down_.push_back(down_pool(root / "d_layers" / down_.size(), level, levels.back()));
    }
    add_blocks(centre_, "c_layers", levels.back());
    for (size_t i = levels.size() - 1; i > 0; --i) {
      up_.push_back(up_pool(root / "u_layers" / up_.size(), levels[i], levels[i - 1]));
      add_blocks(up_, "u_layers", levels[i - 1]);
    }
  }

  Tensor operator()(const Tensor& noisy, const Tensor& steps, Pass& pass) const override {
    const int64_t length = noisy.size(2);
    const Tensor embedding = embed_(steps);
    Tensor x = stem_(extend(noisy, divide_up(length, multiple_) * multiple_), pass);
    std::vector<Tensor> skips;
    const auto join = [&] {
      x = x + skips.back();
      skips.pop_back();
    };
    for (const Layer& layer : down_) x = layer.apply(skips.emplace_back(x), embedding, pass);
    skips.push_back(x);
    for (const Layer& layer : centre_) x = layer.apply(x, embedding, pass);
    join();
    for (const Layer& layer : up_) {
      x = layer.apply(x, embedding, pass);
      if (layer.skip) join();
    }
    return cut(head_(norm_(x), pass), {0, length});
  }

  std::optional<int64_t> reach() const override { return std::nullopt; }

  void adopt(const graft::Map& weights) const override {
    for (const std::string& key : weights.keys()) {
      if (key.ends_with(".kernel.kernel.w")) {
        throw InputError("these weights have the older S4 layer of the original's `checkpoints` branch ('",
                         key, "'), which graft does not have; use weights from its main branch.");
      }
      const std::string ending = "kernel.kernel.L";
      if (!key.ends_with(ending)) continue;
      const std::string prefix = key.substr(0, key.size() - ending.size());
      for (const auto& [name, s4] : s4_layers_) {
        if (prefix.ends_with(name)) s4.adopt(weights, prefix);
      }
    }
  }

 private:
  int64_t multiple_;
  Stem stem_;
  StepEmbedding embed_;
  std::vector<Layer> down_;
  std::vector<Layer> centre_;
  std::vector<Layer> up_;
  ChannelNorm norm_;
  Head head_;
  std::vector<std::pair<std::string, S4>> s4_layers_;  ///< With their names.
};

}  // namespace

SashimiOptions::SashimiOptions(const graft::Options& options)
    : width(options.integer("sashimi.width", 128, {2, 1 << 14}, "Channels at the audio's rate (d_model).")),
      blocks(options.integer("sashimi.blocks", 6, {1, 256}, "S4 blocks in each stage.")),
      pool(options.integers("sashimi.pool", {4, 4}, {1, 256},
                            "Each stage down divides the length by one of these.")),
      expand(options.integer("sashimi.expand", 2, {1, 16}, "Each stage down multiplies the width by this.")),
      ff_expand(options.integer("sashimi.ff_expand", 2, {1, 16},
                                "The feed-forward layers are this many times wider.")),
      unet(options.flag("sashimi.unet", true, "Have blocks on the way down too.")),
      kernel_length(
          options.integer("sashimi.kernel_length", 0, {0, 1 << 24},
                          "Samples that the S4 kernels span each way; 0 takes the training clips' length.")),
      truncate_mel(options.flag("sashimi.truncate_mel", false,
                                "Give pooled stages the start of the mel, out of step with the audio, as "
                                "vocoders from albertfgu/diffwave-sashimi need.")) {
  if (pool.size() > 6)
    throw InputError("model.sashimi.pool may have 6 factors at most, not ", pool.size(), '.');
}

std::unique_ptr<Backbone> make_sashimi(const Scope& root, const Sizes& sizes, const SashimiOptions& options) {
  SashimiOptions settled = options;
  const char* key = options.kernel_length > 0 ? "model.sashimi.kernel_length" : "data.train.length";
  if (options.kernel_length == 0) settled.kernel_length = sizes.length;
  if (settled.kernel_length < 0) {
    throw InputError(
        "SaShiMi needs a length for its kernels, but the clips' length varies; set "
        "data.train.length or model.sashimi.kernel_length.");
  }
  if (const int64_t multiple = product(options.pool); settled.kernel_length % multiple != 0) {
    throw InputError(key, " = ", settled.kernel_length, " is no multiple of ", multiple,
                     ", the product of model.sashimi.pool; try ",
                     divide_up(settled.kernel_length, multiple) * multiple, '.');
  }
  return std::make_unique<Sashimi>(root, sizes, settled);
}

}  // namespace diffwave
