// Components that are sound unless their option `fault` names a mistake for `graft check` to find.
#include <graft/graft.hpp>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cmath>
#include <csignal>
#include <random>

namespace {

using namespace graft;

std::string read_fault(const Options& options) {
  return options.text("fault", "none", "The mistake to make.");
}

/// 2x, with a backward pass that claims `slope`.
Tensor doubled(const Tensor& x, double slope) {
  return with_backward({x}, {x.detach() * 2},
                       [slope](const Backward& pass) { return std::vector{pass.gradients[0] * slope}; })[0];
}

graft_tensor_info info_of(const Tensor& tensor) {
  graft_tensor_info info{.struct_size = sizeof info};
  detail::check(host().tensor_describe(tensor.handle(), &info));
  return info;
}

/// Through each operator whose backward pass the host replaces on a GPU, and back to its size.
/// In float64, so that the order of the sums does not show.
Tensor resampled(const Tensor& input) {
  Tensor x = Op("aten::reflection_pad2d").tensor({input.to(DType::f64), Shape{1, 3, 2, 0}});
  x = Op("aten::upsample_bilinear2d").tensor({x, Shape{23, 31}, true});
  x = Op("aten::_upsample_bilinear2d_aa").tensor({x, Shape{15, 19}, false});
  x = Op("aten::replication_pad2d").tensor({x, Shape{2, 0, 1, 1}});
  x = Op("aten::adaptive_max_pool2d").tensor({x, Shape{12, 16}});
  x = Op("aten::upsample_bicubic2d").tensor({x, Shape{18, 40}, false, 1.5, 2.5});
  x = Op("aten::_upsample_bicubic2d_aa").tensor({x, Shape{13, 17}, false});
  return Op("aten::adaptive_avg_pool2d").tensor({x, Shape{input.size(2), input.size(3)}}).to(DType::f32);
}

class Broken {
 public:
  explicit Broken(const Spec& spec) : fault_(read_fault(spec.options())) {
    spec.slot("copy", GRAFT_SLOT_PAIR, "The output against the input.");
    spec.defaults("losses.copy", "{use: l2}");
  }

  void build(const Builder& builder) {
    const Scope root = builder.network();
    first_ =
        nn::Conv2d(fault_ == "declared_surrogate" ? root.surrogate() / "first" : root / "first", 3, 4, 1);
    second_ = nn::Conv2d(root / "second", 4, 3, 1);
    (fault_ == "unused" ? root : root.unused()).parameter("spare", ones(2));
    offset_ = zeros({3, 1, 1}, std::nullopt, fault_ == "fixed_in_build" ? Device::cpu : Device::run) + 0;
    if (fault_ == "leak_once") std::ignore = ones(1).release();
  }

  void forward(const Context& context) {
    const Tensor image = context.batch()["image"];
    const bool wrong_slope = fault_ == "backward" || fault_ == "declared_surrogate";
    const Tensor output = second_(doubled(reworked(tanh(first_(image))), wrong_slope ? 3 : 2)) + offset_;
    context.fill("copy", {{"prediction", output * factor(context, output)}, {"target", image}});
    misbehave(context, output);
  }

  void after_update(const Context& context) const {
    if (fault_ == "after_update" && context.step() == 3) throw std::runtime_error("it gives up");
    if (fault_ == "drift") second_.bias.add_(0.01 * context.rank());
  }

  void sample(const Context& context) {
    if (fault_ == "sample_state") ++calls_;
    if (fault_ == "sample_writes") second_.bias.zero_();
    context.emit_images("input", context.input()["image"] * (fault_ == "sample" ? NAN : 1));
  }

 private:
  /// These are no mistakes, but each is hard for a GPU or for a replay.
  Tensor reworked(const Tensor& x) {
    if (fault_ == "view") return x.view({x.size(0), -1}).view(x.shape());
    if (fault_ == "strides")
      return Op("aten::as_strided").tensor({x, Shape{x.numel()}, Shape{1}}).view(x.shape());
    if (fault_ == "write_through") {
      const Tensor y = x * 1;
      y.flatten(1).narrow(1, 0, 5).zero_();
      return y;
    }
    if (fault_ == "teacher") {
      const GradMode off(false);
      second_.bias.add_(0.125);
    }
    if (fault_ == "pool3d") return Op("aten::avg_pool3d").tensor({x, Shape{1, 1, 1}});
    if (fault_ == "constant")
      return x * Tensor::from(std::vector{1 + (0.01F * static_cast<float>(++passes_))});
    if (fault_ == "raw") {
      const Tensor gain = ones({});
      *static_cast<float*>(info_of(gain).data) = 2;
      return x * gain;
    }
    return fault_ == "resample" ? resampled(x) : x;
  }

  double factor(const Context& context, const Tensor& output) {
    if (fault_ == "nan") return NAN;
    if (fault_ == "late") return context.step() == 17 ? 2 : 1;
    if (fault_ == "late_in_c") return std::bit_cast<const graft_context*>(context)->step > 17 ? 2 : 1;
    if (fault_ == "random") return 1 + (std::random_device()() % 100'000 / 1e6);
    if (fault_ == "bf16" && tanh(first_(context.batch()["image"])).dtype() != DType::f32) return 8;
    if (fault_ == "item") return 1 + (0 * output.mean().item());
    if (fault_ == "state" && context.training()) ++calls_;
    return 1 + (0.01 * calls_);
  }

  void misbehave(const Context& context, const Tensor& output) const {
    if (fault_ == "crash") std::ignore = std::raise(SIGSEGV);
    if (fault_ == "exit") _exit(0);
    if (fault_ == "hang") pause();
    if (fault_ == "leak") std::ignore = output.detach().release();
    if (fault_ == "mask") index(output, {output > 0});
    if (fault_ == "fixed") zeros(3, std::nullopt, Device::cpu);
    if (fault_ == "unlisted") Op("aten::sgn").tensor({output});
    if (fault_ == "lone_rank" && context.rank() == 1) throw Error("it cannot be the second");
  }

  std::string fault_;
  nn::Conv2d first_;
  nn::Conv2d second_;
  Tensor offset_;
  int calls_ = 0;
  int passes_ = 0;
};

struct BrokenLoss {
  static constexpr std::array kinds{GRAFT_SLOT_PAIR};
  std::string fault;

  explicit BrokenLoss(const Options& options) : fault(read_fault(options)) {}

  Tensor loss(const Context& /*context*/, const Slot& slot) const {
    const Tensor error = slot["prediction"] - slot["target"];
    return (error * (fault == "detach" ? error.detach() : error)).mean();
  }
};

struct BadDefault : BrokenLoss {
  explicit BadDefault(const Options& options) : BrokenLoss(options) {
    options.real("share", 2, Range::fraction(), "Its default is out of range.");
  }
};

struct BrokenSource {
  std::string fault;
  mutable std::atomic<int64_t> calls = 0;

  explicit BrokenSource(const Options& options) : fault(read_fault(options)) {}

  static void open(const Map& data) { data.set("size", 40); }

  void get(int64_t index, uint64_t /*seed*/, const Map& item) const {
    if (fault == "leak") std::ignore = ones(1).release();
    item.set("value", full({fault == "shape" ? index + 1 : 2}, fault == "order" ? calls++ : index));
  }
};

}  // namespace

GRAFT_MODEL(broken_model, Broken, "A test model that makes mistakes on request.");
GRAFT_LOSS(broken_loss, BrokenLoss, "A test loss that makes mistakes on request.");
GRAFT_LOSS(bad_default, BadDefault, "A test loss with a bad option.");
GRAFT_SOURCE(broken_source, BrokenSource, "A test source that makes mistakes on request.");
