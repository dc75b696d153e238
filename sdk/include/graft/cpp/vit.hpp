// The parts of a Vision Transformer (Dosovitskiy et al., arXiv:2010.11929) around its blocks.
#pragma once

#include <graft/cpp/transformer.hpp>

namespace graft::vit {

/// Rows and columns, of pixels or of patches.
struct Extent {
  int64_t rows = 0;
  int64_t columns = 0;

  int64_t area() const { return rows * columns; }
  bool operator==(const Extent&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const Extent& extent) {
    return out << extent.rows << 'x' << extent.columns;
  }
};

/// An option of the model that is one side, or [rows, columns].
inline Extent read_extent(const Options& options, const char* name, int64_t fallback, const char* help) {
  const Shape sides = options.integers(name, Shape{fallback}, {fallback > 0 ? 1.0 : 0.0, 1 << 16}, help);
  if (sides.empty() || sides.size() > 2)
    throw InputError("model.", name, " must be one number or two, but it is ", to_string(sides), ".");
  return {sides.front(), sides.back()};
}

/// Reads the model's options `<prefix>width`, `<prefix>depth` and `<prefix>heads` over `sizes`.
inline nn::TransformerOptions read_stack(const Options& options, const std::string& prefix,
                                         nn::TransformerOptions sizes) {
  sizes.width = options.integer((prefix + "width").c_str(), sizes.width, {1, 1 << 16}, "Numbers in a token.");
  sizes.depth = options.integer((prefix + "depth").c_str(), sizes.depth, {1, 1 << 10}, "Transformer blocks.");
  sizes.heads = options.integer((prefix + "heads").c_str(), sizes.heads, {1, 1 << 16}, "Attention heads.");
  return sizes;
}

/// It belongs in build(): until then, the sizes that come with weights may still be missing.
inline void check_stack(const nn::TransformerOptions& sizes, const std::string& prefix) {
  if (sizes.width % sizes.heads == 0) return;
  int64_t heads = sizes.heads;
  while (sizes.width % heads != 0) --heads;
  throw InputError("model.", prefix, "heads = ", sizes.heads, " does not divide model.", prefix,
                   "width = ", sizes.width, "; try ", heads, ".");
}

/// The options of an encoder. The defaults are ViT-B/16.
struct Sizes {
  Extent patch;
  nn::TransformerOptions blocks;

  explicit Sizes(const Options& options)
      : patch(read_extent(options, "patch_size", 16, "A patch's side, or [height, width].")),
        blocks(read_stack(options, "", {})) {
    blocks.mlp_ratio = options.real("mlp_ratio", 4, {0, 64, GRAFT_OPTION_ABOVE_MIN},
                                    "An MLP's hidden width over the width.");
    blocks.norm_eps = options.real("norm_eps", 1e-6, Range::positive(), "Added to LayerNorm's variance.");
  }
};

/// How an image [C, H, W] is cut into L patches of P values. The patches run row by row; so do the
/// pixels in a patch, each with its channels side by side.
struct Patches {
  int64_t channels = 0;
  Extent patch;
  Extent grid;

  Patches() = default;
  Patches(const Shape& image, Extent size) : patch(size) {
    if (image.size() != 3 || image[2] < 0) {
      throw InputError("it needs images of one shape, [channels, height, width], but they are ",
                       to_string(image), ".");
    }
    channels = image[0];
    grid = {image[1] / patch.rows, image[2] / patch.columns};
    if (image == image_shape()) return;
    throw InputError("model.patch_size, ", patch, ", does not divide the images, which are ",
                     Extent{image[1], image[2]}, "; change it, or set the data's size to ",
                     to_string({std::max<int64_t>(grid.rows, 1) * patch.rows,
                                std::max<int64_t>(grid.columns, 1) * patch.columns}),
                     ".");
  }

  int64_t count() const { return grid.area(); }
  int64_t values() const { return patch.area() * channels; }
  Shape image_shape() const { return {channels, grid.rows * patch.rows, grid.columns * patch.columns}; }

  /// [B, C, H, W] -> [B, L, P]
  Tensor cut(const Tensor& images) const {
    const Shape shape = images.shape();
    if (shape.empty() || Shape(shape.begin() + 1, shape.end()) != image_shape()) {
      throw InputError("it was built for images of shape ", to_string(image_shape()), ", but this batch is ",
                       to_string(shape), "; give it the training data's size and channels.");
    }
    return images.reshape({-1, channels, grid.rows, patch.rows, grid.columns, patch.columns})
        .permute({0, 2, 4, 3, 5, 1})
        .reshape({-1, count(), values()});
  }
  /// [B, L, P] -> [B, C, H, W]
  Tensor join(const Tensor& patches) const {
    return patches.reshape({-1, grid.rows, grid.columns, patch.rows, patch.columns, channels})
        .permute({0, 5, 1, 3, 2, 4})
        .flatten(4)
        .flatten(2, 3);
  }
};

/// Any patches [B, N, P] -> tokens [B, N, width]. Its tensors are those of a convolution whose stride
/// is the patch, but as a matrix product it need not embed the patches that a model hides.
struct PatchEmbedding : nn::Affine {
  PatchEmbedding() = default;
  PatchEmbedding(const Scope& scope, const Patches& patches, int64_t width) {
    declare_uniform(scope / "proj", {width, patches.channels, patches.patch.rows, patches.patch.columns},
                    width, true);
  }
  Tensor operator()(const Tensor& patches) const {
    return linear(patches, weight.permute({0, 2, 3, 1}).flatten(1), bias);
  }
};

}  // namespace graft::vit
