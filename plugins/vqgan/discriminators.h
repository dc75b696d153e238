// The discriminators, under the tensor names of xyfJASON/visual-tokenizer-pytorch.
#pragma once

#include "common.h"

namespace vqgan {

/// Declares a network from images [N, C, H, W] to logits [N, 1, ...], given one image's shape.
using DiscriminatorMaker = std::function<nn::Sequential(const Scope& root, const Shape& image)>;

/// Reads the section `discriminator`. The result is empty if the config asks for none.
DiscriminatorMaker read_discriminator(const Options& options);

}  // namespace vqgan
