#include <graft/graft.hpp>

using namespace graft;

namespace {

struct Shift {
  int64_t pixels;

  explicit Shift(const Options& options)
      : pixels(options.integer("pixels", 4, Range::at_least(1), "The longest way that a picture moves.")) {}

  // Runs in a loader thread, on "image" as uint8 [C, H, W]. A draw has a row for each sample, and so one
  // here. To work on whole batches on the device, define on_batch instead.
  void on_sample(const Context& context, const Map& sample) const {
    const auto way = context.integers("way", {1}, (2 * pixels) + 1).item<int64_t>();
    sample.set("image", sample["image"].roll(way - pixels, -1));
  }
};

}  // namespace

GRAFT_TRANSFORM(my_plugin, Shift, "Rolls each picture sideways, at random.");
