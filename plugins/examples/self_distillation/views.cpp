// A transform on samples: it runs in the loader's threads, on 8-bit pictures.
#include <graft/graft.hpp>

using namespace graft;

namespace {

struct ShiftedViews {
  int64_t reach;

  explicit ShiftedViews(const Options& options)
      : reach(options.integer("reach", 3, {0, 1024}, "The most pixels that a view moves, each way.")) {}

  void on_sample(const Context& context, const Map& sample) const {
    const Tensor image = sample["image"];
    if (image.dtype() != DType::u8) throw InputError("it needs 8-bit pictures.");
    const Tensor framed = pad(image, {reach, reach, reach, reach});
    for (const char* name : {"view1", "view2"}) {
      const std::vector<float> chance = context.uniform(name, {1, 4}).values<float>();
      const auto place = [&](size_t i) {
        return static_cast<int64_t>(chance[i] * static_cast<float>((2 * reach) + 1));
      };
      Tensor view = framed.narrow(1, place(0), image.size(1)).narrow(2, place(1), image.size(2));
      if (chance[2] < 0.5) view = view.flip(2);
      sample.set(name, (view * (0.6 + (0.8 * chance[3]))).clamp_max(255).to(DType::u8));
    }
  }
};

}  // namespace

GRAFT_TRANSFORM(shifted_views, ShiftedViews,
                "Adds the 8-bit fields view1 and view2: each picture moved, mirrored and dimmed.");
