// The generators and discriminators, for square images whose side is a power of two.
#pragma once

#include <graft/graft.hpp>

namespace dcgan {

struct Sizes {
  int64_t side;      ///< Of the image.
  int64_t channels;  ///< Of the image.
  int64_t latent;
  int64_t generator_width;      ///< Channels next to the image; they double at each halving.
  int64_t discriminator_width;  ///< Likewise.
};

struct Networks {
  graft::nn::Sequential generator;      ///< z [B, latent, 1, 1] -> images [B, C, S, S] in (−1, 1)
  graft::nn::Sequential discriminator;  ///< images -> logits [B, 1, 1, 1]
};

/// The networks of pytorch/examples, under its tensor names.
Networks standard_networks(const graft::Builder& builder, const Sizes& sizes);

/// The networks of jwkweon/gan-pytorch: a linear projection of z, biases everywhere, dropout in
/// the discriminator, and PyTorch's default initial values.
Networks original_networks(const graft::Builder& builder, const Sizes& sizes);

}  // namespace dcgan
