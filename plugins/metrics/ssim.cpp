// The structural similarity of predicted pictures to their targets.
#include <graft/cpp/image.hpp>
#include <graft/cpp/similarity.hpp>
#include <graft/graft.hpp>

namespace metrics {
namespace {

using graft::Tensor;

class Ssim {
 public:
  static constexpr std::array kinds{GRAFT_SLOT_PAIR};

  explicit Ssim(const graft::Options& options)
      : window_(options.integer("window", graft::usual_ssim_window, {2, 255},
                                "The side of the uniform window.")) {}

  void build(const graft::Builder& builder) { scale_ = graft::PixelScale(builder.data()); }

  void update(const graft::Context& /*context*/, const graft::Slot& pair, const graft::Totals& totals) const {
    const graft::Shape shape = pair["target"].shape();
    if (shape.size() != 4 || std::min(shape[2], shape[3]) < window_) {
      throw graft::InputError("it compares pictures [N, C, H, W] no smaller than its window of ", window_,
                              ", but the slot holds ", graft::to_string(shape),
                              "; set the metric's slot or window.");
    }
    const auto pixels = [&](const char* field) {
      return scale_.to_pixels(pair, field).clamp(0, 1).to(graft::DType::f64);
    };
    const Tensor each = structural_similarity(pixels("prediction"), pixels("target"), window_);
    totals.add("sum", each.sum());
    totals.add("count", ones_like(each).sum());
  }

  static void compute(const graft::Context& context) {
    context.metric("", context.batch()["sum"] / context.batch()["count"], GRAFT_METRIC_HIGHER_IS_BETTER);
  }

 private:
  int64_t window_;
  graft::PixelScale scale_;
};

}  // namespace

GRAFT_METRIC(ssim, Ssim, "The mean structural similarity of predicted pictures to their targets.");

}  // namespace metrics
