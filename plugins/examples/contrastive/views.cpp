// A transform on batches: it runs on the device, and its draws have a row for each sample.
#include <graft/graft.hpp>

using namespace graft;

namespace {

constexpr std::array views{"view1", "view2"};

struct CroppedViews {
  double least_side;

  explicit CroppedViews(const Options& options)
      : least_side(options.real("least_side", 0.6, {0.1, 1},
                                "The smallest crop's side, as a share of the picture's.")) {}

  static void open(const Map& data) {
    for (const char* view : views) data.set(str("shape.", view), data.integers("shape.image"));
  }

  void on_batch(const Context& context, const Map& batch) const {
    for (const char* view : views)
      batch.set(view, changed(batch["image"], context.uniform(view, {context.batch_size(), 6})));
  }

  /// Crops, mirrors, and changes contrast and brightness. `chance` [N, 6] lies in [0, 1).
  Tensor changed(const Tensor& images, const Tensor& chance) const {
    const std::vector<Tensor> either_way = ((2 * chance) - 1).unbind(1);
    const Tensor side = 1 - (chance.select(1, 0) * (1 - least_side));
    const Tensor none = zeros_like(side);
    const Tensor crop = stack({where(either_way[1] < 0, -side, side), none, either_way[2] * (1 - side), none,
                               side, either_way[3] * (1 - side)},
                              1);
    const Tensor grid = affine_grid_generator(crop.view({-1, 2, 3}), images.shape(), false);
    const Tensor cropped = grid_sampler(images, grid, /*bilinear*/ 0, /*repeat the border*/ 1, false);
    return (cropped * (1 + (0.4 * either_way[4].view({-1, 1, 1, 1})))) +
           (0.3 * either_way[5].view({-1, 1, 1, 1}));
  }
};

}  // namespace

GRAFT_TRANSFORM(cropped_views, CroppedViews,
                "Adds the fields view1 and view2: two random crops of each picture.");
