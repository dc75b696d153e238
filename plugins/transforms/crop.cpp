// random_resized_crop: a part of random area and shape, resized (Szegedy et al., arXiv:1409.4842).
#include "raster.h"

namespace transforms {
namespace {

constexpr int64_t crop_attempts = 10;

/// Along one axis, in the picture's pixels: the part that is kept, and what it becomes.
struct Stretch {
  int64_t whole;
  int64_t start;
  int64_t length;
  int64_t result;

  /// The same on a grid that has `cells` for the whole axis.
  Stretch on_grid(int64_t cells) const {
    const auto scaled = [&](int64_t pixels) { return ((2 * pixels * cells) + whole) / (2 * whole); };
    const int64_t kept = std::max<int64_t>(scaled(length), 1);
    return {cells, std::min(scaled(start), cells - kept), kept, std::max<int64_t>(scaled(result), 1)};
  }

  /// For each cell of the result on such a grid, the one that its centre comes from.
  std::vector<int64_t> nearest(int64_t cells) const {
    const int64_t count = on_grid(cells).result;
    std::vector<int64_t> sources(count);
    for (int64_t i = 0; i < count; ++i)
      sources[i] = ((2 * count * start) + (((2 * i) + 1) * length)) * cells / (2 * count * whole);
    return sources;
  }
};

struct Part {
  Stretch down;
  Stretch across;
};

template <class T>
Raster<T> cropped_nearest(const Raster<T>& source, const Stretch& down, const Stretch& across) {
  const std::vector<int64_t> rows = down.nearest(source.height);
  const std::vector<int64_t> columns = across.nearest(source.width);
  Raster<T> result = source.blank(std::ssize(rows), std::ssize(columns));
  for (int64_t next = 0; const int64_t y : rows) {
    for (const int64_t x : columns) {
      for (int64_t c = 0; c < source.channels; ++c)
        result.data[next++] = source.row(y)[(x * source.channels) + c];
    }
  }
  return result;
}

/// Antialiased. LibTorch has vector code for 8-bit pixels whose channels lie side by side.
template <class T>
Raster<T> cropped_smoothly(const Raster<T>& source, const Stretch& down, const Stretch& across,
                           bool bicubic) {
  const Raster<T> part = source.blank(down.length, across.length);
  for (int64_t y = 0; y < part.height; ++y)
    std::copy_n(source.row(down.start + y) + (across.start * part.channels), part.row_length(), part.row(y));
  const Tensor batch = part.tensor.unsqueeze(0).permute({0, 3, 1, 2});
  const Shape size{down.result, across.result};
  const Tensor resized = bicubic ? graft::_upsample_bicubic2d_aa(batch, size, false, std::nullopt)
                                 : graft::_upsample_bilinear2d_aa(batch, size, false, std::nullopt);
  return Raster<T>(resized[0].permute({1, 2, 0}));
}

class RandomResizedCrop {
 public:
  static constexpr bool crops = true;

  explicit RandomResizedCrop(const Options& options)
      : areas_(interval_of(options.reals("scale", {0.08, 1.0}, {0, 1, GRAFT_OPTION_ABOVE_MIN},
                                         "The range of the part's share of the picture's area."),
                           "scale")),
        ratios_(interval_of(options.reals("ratio", {3.0 / 4, 4.0 / 3}, {1e-3, 1e3},
                                          "The range of the part's width over its height."),
                            "ratio")),
        interpolation_(options.choice("interpolation", {"bilinear", "bicubic", "nearest"},
                                      "How the part is brought to the data's size. Masks of integers always "
                                      "take the nearest.")) {}

  void open(const Map& data) {
    shape_ = picture_shape(data);
    masks_ = masks_of(data);
  }

  void on_sample(const Context& context, const Map& sample) const {
    const Tensor image = sample["image"];
    const auto [down, across] = choose(context, image.size(1), image.size(2));
    const auto cropped = [&](const Tensor& field, const std::string& interpolation) {
      return through_raster(field, [&]<class T>(const Raster<T>& source) {
        if (interpolation == "nearest" || std::same_as<T, int64_t>)
          return cropped_nearest(source, down, across);
        return cropped_smoothly(source, down.on_grid(source.height), across.on_grid(source.width),
                                interpolation == "bicubic");
      });
    };
    sample.set("image", cropped(image, interpolation_));
    for (const Grid& mask : masks_) {
      const Tensor field = mask.of(sample);
      mask.set(sample,
               cropped(field, holds_reals(field) && interpolation_ != "nearest" ? "bilinear" : "nearest"));
    }
  }

 private:
  Part choose(const Context& context, int64_t height, int64_t width) const {
    Chance chance(context, (2 * crop_attempts) + 2);
    for (int64_t attempt = 0; attempt < crop_attempts; ++attempt) {
      const double area = to_double(height * width) * chance.in(areas_);
      const double ratio = std::exp(chance.in(ratios_.log()));
      const int64_t rows = std::llrint(std::sqrt(area / ratio));
      const int64_t columns = std::llrint(std::sqrt(area * ratio));
      if (rows < 1 || rows > height || columns < 1 || columns > width) continue;
      return {{height, chance.below(height - rows + 1), rows, shape_[1]},
              {width, chance.below(width - columns + 1), columns, shape_[2]}};
    }
    // The largest central part whose shape is allowed.
    const double ratio = std::clamp(to_double(width) / to_double(height), ratios_.low, ratios_.high);
    const int64_t rows = std::clamp<int64_t>(std::llrint(to_double(width) / ratio), 1, height);
    const int64_t columns = std::clamp<int64_t>(std::llrint(to_double(height) * ratio), 1, width);
    return {{height, (height - rows) / 2, rows, shape_[1]},
            {width, (width - columns) / 2, columns, shape_[2]}};
  }

  Interval areas_;
  Interval ratios_;
  std::string interpolation_;
  Shape shape_;
  std::vector<Grid> masks_;
};

}  // namespace

GRAFT_TRANSFORM(random_resized_crop, RandomResizedCrop,
                "Brings a random part of the whole picture, and of its masks, to the data's size.");

}  // namespace transforms
