// graft::linear_cross_entropy, which never holds the logits of more than a few rows. Their gradient is known
// as soon as they are, up to one factor, so the forward pass does the products of the backward pass too.
#include <ATen/ATen.h>
#include <ATen/autocast_mode.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/csrc/autograd/graph_task.h>
#include <torch/library.h>

#include "base/error.h"
#include "ops/fused.h"
#include "runtime/modes.h"

namespace graft::core {
namespace {

constexpr int64_t ignored_label = -100;

Tensor weighted_losses(const Tensor& logits, const Tensor& labels, const Tensor& shares, double smoothing) {
  const Tensor wide = logits.to(c10::promoteTypes(logits.scalar_type(), at::kFloat));
  return at::cross_entropy_loss(wide, labels, {}, at::Reduction::None, ignored_label, smoothing).mul(shares);
}

Tensor to_gradient_by_aten(const Tensor& logits, const Tensor& labels, const Tensor& shares,
                           double smoothing) {
  Tensor logs = logits.log_softmax(1, c10::promoteTypes(logits.scalar_type(), at::kFloat));
  const Tensor ignored = labels.eq(ignored_label);
  const Tensor places = labels.masked_fill(ignored, 0).unsqueeze(1);
  const Tensor counted = shares.masked_fill(ignored, 0).unsqueeze(1).to(logs.scalar_type());
  const Tensor own = logs.gather(1, places);
  Tensor expected = own.mul(1 - smoothing);
  if (smoothing != 0) expected.add_(logs.mean(1, /*keepdim=*/true), smoothing);
  logs.exp_().scatter_(1, places, own.exp().sub_(1 - smoothing));
  logits.copy_(logs.sub_(smoothing / static_cast<double>(logits.size(1))).mul_(counted));
  return expected.mul_(counted).neg_().squeeze(1);
}

/// A kernel's linear layer under autocast, which reads a float32 weight and gives a float32 gradient.
class MixedLinear {
 public:
  MixedLinear(const Tensor& x, const Tensor& weight, const Tensor& bias)
      : arguments_{x, weight, bias.defined() ? bias : c10::IValue(), c10::IValue(), /*mixed=*/true} {}

  /// Undefined if no kernel takes it.
  Tensor forward() {
    const torch::jit::Stack both = call("graft::_linear_forward", {/*needs_y=*/true});
    kept_ = both[1];
    return both[0].toTensor();
  }
  /// The gradients of x, the weight and the bias, where they are wanted.
  std::array<Tensor, 3> backward(const Tensor& of_y, std::array<bool, 4> wanted) const {
    const torch::jit::Stack all = call("graft::_linear_backward", {kept_, of_y, wanted});
    return {all[0].toTensor(), all[1].toTensor(), all[2].toTensor()};
  }

 private:
  torch::jit::Stack call(const char* name, std::initializer_list<c10::IValue> rest) const {
    torch::jit::Stack stack = arguments_;
    stack.insert(stack.end(), rest);
    const at::AutoDispatchBelowADInplaceOrView no_autograd;
    c10::Dispatcher::singleton().findSchemaOrThrow(name, "").callBoxed(stack);
    return stack;
  }

  torch::jit::Stack arguments_;
  c10::IValue kept_;
};

struct Head {
  Tensor features;
  Tensor weight;
  Tensor bias;
  Tensor labels;
  Tensor shares;
  double smoothing;

  Tensor loss() const {
    return weighted_losses(at::linear(features, weight, bias), labels, shares, smoothing).sum();
  }

  /// The loss, and the gradients of those of the features, the weight and the bias that require one.
  std::array<Tensor, 4> loss_and_gradients(at::ScalarType type) const {
    static const auto to_gradient = c10::Dispatcher::singleton()
                                        .findSchemaOrThrow("graft::_logits_to_gradient", "")
                                        .typed<decltype(to_gradient_by_aten)>();
    const AutocastScope cast_by_hand(false);
    Tensor matrix;
    // Each piece reads the weight and its gradient once more, so it must not be short.
    const int64_t rows = std::max<int64_t>((features.is_cpu() ? 4 << 20 : 128 << 20) / weight.size(0), 512);
    std::vector<Tensor> losses;
    Gradients of;
    for (int64_t first = 0; first < features.size(0); first += rows) {
      const auto piece = [&](const Tensor& whole) { return whole.slice(0, first, first + rows); };
      const Tensor x = piece(features).to(type);
      MixedLinear mixed(x, weight, bias);
      Tensor of_logits = x.is_cpu() && type == at::kBFloat16 ? mixed.forward() : Tensor();
      const bool by_kernel = of_logits.defined();
      if (!by_kernel) {
        if (!matrix.defined()) matrix = weight.to(type);
        of_logits = at::linear(x, matrix, bias.defined() ? bias.to(type) : bias);
      }
      losses.push_back(to_gradient.call(of_logits, piece(labels), piece(shares), smoothing));
      by_kernel ? add_by_kernel(of, mixed, of_logits) : add_by_aten(of, x, matrix, of_logits);
    }
    return {at::cat(losses).sum(),
            features.requires_grad() ? at::cat(of.features).to(features.scalar_type()) : Tensor(), of.weight,
            of.bias};
  }

  struct Gradients {
    std::vector<Tensor> features;  ///< Of each piece.
    Tensor weight;
    Tensor bias;
  };

  bool wants_bias() const { return bias.defined() && bias.requires_grad(); }
  static void add(Tensor& sum, const Tensor& term, const Tensor& like) {
    sum = sum.defined() ? sum.add_(term) : term.to(like.scalar_type());
  }

  void add_by_kernel(Gradients& of, const MixedLinear& layer, const Tensor& of_logits) const {
    const auto [of_x, of_weight, of_bias] =
        layer.backward(of_logits, {features.requires_grad(), weight.requires_grad(), wants_bias(), false});
    if (features.requires_grad()) of.features.push_back(of_x);
    if (weight.requires_grad()) add(of.weight, of_weight, weight);
    if (wants_bias()) add(of.bias, of_bias, bias);
  }

  /// `matrix` is the weight in the type of `x`.
  void add_by_aten(Gradients& of, const Tensor& x, const Tensor& matrix, const Tensor& of_logits) const {
    if (features.requires_grad()) of.features.push_back(of_logits.mm(matrix));
    if (of.weight.defined() && x.scalar_type() == weight.scalar_type()) {
      of.weight.addmm_(of_logits.t(), x);
    } else if (weight.requires_grad()) {
      add(of.weight, of_logits.t().mm(x), weight);
    }
    if (wants_bias()) add(of.bias, of_logits.sum(0), bias);
  }
};

/// The factor is mostly 1, and a pass over a vocabulary's gradient is long. As an operator, this is decided
/// anew when a step is replayed.
void scale_in_place(const Tensor& x, const Tensor& factor) {
  if (!factor.is_cpu() || factor.item<double>() != 1) x.mul_(factor);
}

struct LinearCrossEntropy : torch::autograd::Function<LinearCrossEntropy> {
  /// The inputs are the features, the weight, and the bias if there is one.
  static Tensor forward(torch::autograd::AutogradContext* context, at::TensorList inputs, const Head* head,
                        at::ScalarType type) {
    const auto [loss, of_features, of_weight, of_bias] = head->loss_and_gradients(type);
    context->save_for_backward(
        {inputs[0], inputs[1], head->bias, head->labels, head->shares, of_features, of_weight, of_bias});
    context->saved_data["smoothing"] = head->smoothing;
    return loss;
  }

  static std::vector<Tensor> backward(torch::autograd::AutogradContext* context,
                                      const std::vector<Tensor>& of_loss) {
    static const auto scale =
        c10::Dispatcher::singleton().findSchemaOrThrow("graft::_scale", "").typed<decltype(scale_in_place)>();
    const std::vector<Tensor> saved = context->get_saved_variables();
    const size_t inputs = saved[2].defined() ? 3 : 2;
    std::vector<Tensor> gradients(inputs + 2);
    for (size_t i = 0; i < inputs; ++i) {
      if (!context->needs_input_grad(i)) continue;
      if (c10::GradMode::is_enabled()) {
        std::array own{saved[0], saved[1], saved[2]};
        own.at(i) = own.at(i).alias();
        const Head head{own[0],   own[1],   own[2],
                        saved[3], saved[4], context->saved_data["smoothing"].toDouble()};
        gradients[i] = torch::autograd::grad({head.loss()}, {own.at(i)}, of_loss, true, true)[0];
      } else if (torch::autograd::get_current_graph_task_keep_graph()) {
        gradients[i] = saved[5 + i].mul(of_loss[0]);
      } else {
        scale.call(saved[5 + i], of_loss[0]);
        gradients[i] = saved[5 + i];
      }
    }
    return gradients;
  }
};

Tensor linear_cross_entropy(const Tensor& features, const Tensor& weight, const std::optional<Tensor>& bias,
                            const Tensor& labels, const Tensor& shares, double smoothing) {
  if (features.dim() != 2 || weight.dim() != 2 || labels.sizes() != features.sizes().slice(0, 1) ||
      shares.sizes() != labels.sizes() || labels.scalar_type() != at::kLong)
    throw Error("it takes features [N, D], a weight [classes, D], and int64 labels and shares [N]");
  const Head head{features, weight, bias.value_or(Tensor()), labels, shares, smoothing};
  const at::ScalarType type =
      autocast_is_on() ? at::autocast::get_autocast_dtype(features.device().type()) : features.scalar_type();
  // A gradient in float16 would vanish without the loss's scale, which only the backward pass brings.
  if (type == at::kHalf || !c10::GradMode::is_enabled() || shares.requires_grad() || features.numel() == 0 ||
      weight.numel() == 0)
    return head.loss();
  std::vector<Tensor> inputs{features, weight};
  if (head.bias.defined()) inputs.push_back(head.bias);
  return LinearCrossEntropy::apply(at::TensorList(inputs), &head, type);
}

}  // namespace

void define_loss_operators() {
  static const torch::Library defined = [] {
    torch::Library library(torch::Library::FRAGMENT, "graft", std::nullopt, __FILE__, __LINE__);
    library.def(
        "linear_cross_entropy(Tensor features, Tensor weight, Tensor? bias, Tensor labels, Tensor shares, "
        "float label_smoothing=0.) -> Tensor",
        linear_cross_entropy);
    library.def(
        "_logits_to_gradient(Tensor(a!) logits, Tensor labels, Tensor shares, float smoothing) -> Tensor",
        torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, to_gradient_by_aten));
    library.def("_scale(Tensor(a!) x, Tensor factor) -> ()",
                torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, scale_in_place));
    return library;
  }();
}

}  // namespace graft::core
