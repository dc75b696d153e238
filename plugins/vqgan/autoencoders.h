// The networks on either side of the quantizer, under the tensor names of
// xyfJASON/visual-tokenizer-pytorch.
#pragma once

#include "common.h"

namespace vqgan {

struct Autoencoder {
  nn::Sequential encoder;  ///< images [N, C, H, W] -> features [N, width, rows, columns]
  nn::Sequential decoder;  ///< features -> images
  int64_t width = 0;
  Tensor last_layer;     ///< The weight at which the adaptive weight compares gradients.
  int64_t stride = 1;    ///< The images' sides must be multiples of it.
  int64_t tokens = 0;    ///< Unless 0, it takes one size of image only, and makes one row of so many tokens.
  bool bounded = false;  ///< Whether the decoder ends in tanh.
};

/// Where the two networks declare their tensors.
struct Sides {
  Scope encoder;
  Scope decoder;
};

/// Makes them for images of the shape [C, H, W].
using AutoencoderMaker = std::function<Autoencoder(const Sides& sides, const Shape& image)>;

/// Residual blocks, with attention at the coarsest scale (Esser et al., arXiv:2012.09841).
AutoencoderMaker vqgan_net(const Options& options);

/// Two strided convolutions and residual blocks, without norms (van den Oord et al., arXiv:1711.00937).
AutoencoderMaker simple_cnn(const Options& options);

/// Two transformers, between patches and a row of tokens (Yu et al., arXiv:2406.07550).
AutoencoderMaker titok_net(const Options& options);

}  // namespace vqgan
