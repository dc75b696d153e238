#include "fusion/patterns.h"

#include <format>

#include "fusion/attention.h"

namespace exported {
namespace {

using Arguments = std::vector<Argument>;

struct Activated {
  std::string name = "identity";
  ValueId input;
};

/// Takes the activation that gives the value, if there is one.
Activated take_activation(Chain& chain, ValueId value) {
  Chain trial = chain;
  const Node* node = trial.take(value, {"aten::relu", "aten::leaky_relu", "aten::relu6", "aten::hardtanh",
                                        "aten::hardswish", "aten::silu", "aten::gelu"});
  if (node == nullptr) return {.input = value};
  std::string name(node->name().substr(0, node->name().find('_')));
  if (name == "leaky") {
    const std::optional<double> slope = number_in(*node, "negative_slope", 0.01);
    if (!slope) return {.input = value};
    name = std::format("leaky_relu({})", *slope);
  } else if (name == "hardtanh") {
    if (number_in(*node, "min_val") != 0 || number_in(*node, "max_val") != 6) return {.input = value};
    name = "relu6";
  }
  if (const Argument* kind = node->find("approximate"); kind != nullptr && kind->text != "none")
    name += '_' + kind->text;
  chain = std::move(trial);
  return {name, node->value_of("self")};
}

/// Tries `match(chain, branch, residual)` on a sum of two tensors of one shape, and then on the value by
/// itself.
bool with_residual(Chain& whole, ValueId value, const std::function<bool(Chain&, ValueId, Argument)>& match) {
  const auto on_sum = [&](Chain& chain, ValueId branch, ValueId residual) {
    const Value& one = chain.traced(branch);
    const Value& other = chain.traced(residual);
    return one.dtype == other.dtype && std::ranges::equal(one.shape, other.shape, are_equal) &&
           match(chain, branch, Argument::of_value("residual", residual));
  };
  return whole.take_sum(value, on_sum) || match(whole, value, Argument::of_value("residual", no_value));
}

bool norm(Chain& whole, const std::string& name) {
  const Activated activated = take_activation(whole, whole.result());
  return with_residual(whole, activated.input, [&](Chain& chain, ValueId branch, const Argument& residual) {
    const Node* node = chain.take(branch, {"aten::" + name});
    if (node == nullptr) return false;
    Arguments arguments = node->arguments;
    std::erase_if(arguments, [](const Argument& argument) { return argument.name == "cudnn_enabled"; });
    arguments.insert(arguments.end(), {residual, Argument::of_text("activation", activated.name)});
    return chain.replace_by("graft::" + name, arguments);
  });
}

bool linear(Chain& whole) {
  return with_residual(whole, whole.result(), [](Chain& chain, ValueId branch, const Argument& residual) {
    const Node* node = chain.take(branch, {"aten::linear"});
    if (node == nullptr) return false;
    Arguments arguments = node->arguments;
    arguments.push_back(residual);
    return chain.replace_by("graft::linear", arguments);
  });
}

bool convolution(Chain& whole) {
  return with_residual(whole, whole.result(), [](Chain& chain, ValueId branch, const Argument& residual) {
    const Activated activated = take_activation(chain, branch);
    const Node* node = chain.take(activated.input, {"aten::conv1d", "aten::conv2d"});
    // The kernel takes only those whose derivative follows from a sign.
    if (node == nullptr ||
        (activated.name != "identity" && activated.name != "relu" && !activated.name.starts_with("leaky")))
      return false;
    Arguments arguments = node->arguments;
    arguments.insert(arguments.end(), {residual, Argument::of_text("activation", activated.name)});
    return chain.replace_by("graft::convolution", arguments);
  });
}

/// down(activation(first(x))), or down(activation(first(x)) · up(x))
bool mlp(Chain& whole) {
  return with_residual(whole, whole.result(), [](Chain& outer, ValueId branch, const Argument& residual) {
    const Node* down = outer.take(branch, {"aten::linear"});
    if (down == nullptr) return false;
    const auto match = [&](Chain& chain, ValueId opened, ValueId gated) {
      const Activated activated = take_activation(chain, opened);
      const Node* first = chain.take(activated.input, {"aten::linear"});
      const Node* up = chain.take(gated, {"aten::linear"});
      if (first == nullptr || activated.name == "identity" ||
          (gated != no_value && (up == nullptr || up->value_of("input") != first->value_of("input"))))
        return false;
      Arguments arguments = first->arguments;
      arguments.insert(arguments.end(), {residual, Argument::of_text("activation", activated.name)});
      for (const auto& [prefix, layer] : {std::pair("up_", up), std::pair("down_", down)}) {
        for (const char* name : {"weight", "bias"}) {
          if (layer != nullptr)
            arguments.push_back(Argument::of_value(str(prefix, name), layer->value_of(name)));
        }
      }
      return chain.replace_by("graft::mlp", arguments);
    };
    return outer.take_product(down->value_of("input"), match) ||
           match(outer, down->value_of("input"), no_value);
  });
}

bool as_rms_norm(Chain& chain, ValueId x, ValueId weight, std::optional<double> eps) {
  const Value& input = chain.traced(x);
  const Value& gain = chain.traced(weight);
  return eps && input.dtype == DType::f32 && gain.dtype == DType::f32 && gain.shape.size() == 1 &&
         !input.shape.empty() && are_equal(gain.shape[0], input.shape.back()) &&
         chain.traced(chain.result()).dtype == DType::f32 &&
         chain.replace_by("graft::rms_norm",
                          {Argument::of_value("input", x), Argument::of_value("weight", weight),
                           Argument::of_literal("eps", *eps)});
}

bool plain_rms_norm(Chain& chain) {
  const Node* node = chain.take(chain.result(), {"aten::rms_norm"});
  return node != nullptr &&
         as_rms_norm(chain, node->value_of("input"), node->value_of("weight"), number_in(*node, "eps"));
}

/// weight · (x · rsqrt(mean(x²) + eps))
bool written_out_rms_norm(Chain& whole) {
  return whole.take_product(whole.result(), [](Chain& outer, ValueId weight, ValueId normed) {
    if (outer.traced(normed).dtype != DType::f32) return false;
    if (const Node* cast = outer.take(normed, {"aten::to.dtype", "aten::type_as"}))
      normed = cast->value_of("self");
    return outer.take_product(normed, [weight](Chain& chain, ValueId x, ValueId inverse) {
      const auto take_before = [&](const Node* node, std::initializer_list<std::string_view> targets) {
        return node == nullptr ? nullptr : chain.take(node->value_of("self"), targets);
      };
      const Node* sum = take_before(chain.take(inverse, {"aten::rsqrt"}), {"aten::add.Tensor"});
      const Node* mean = take_before(sum, {"aten::mean.dim"});
      const Node* square = take_before(mean, {"aten::pow.Tensor_Scalar", "aten::square"});
      if (square == nullptr || square->value_of("self") != x || number_in(*square, "exponent", 2) != 2 ||
          number_in(*sum, "alpha", 1) != 1 || number_in(*mean, "keepdim") != 1)
        return false;
      const std::vector<int64_t> axes = integers_in(*mean, "dim");
      return axes.size() == 1 && is_last_axis(axes[0], chain.traced(x)) &&
             as_rms_norm(chain, x, weight, number_in(*sum, "other"));
    });
  });
}

/// Takes the first or the second half of x's last axis.
bool take_half(Chain& chain, ValueId value, ValueId x, bool second) {
  const Node* slice = chain.take(value, {"aten::slice.Tensor"});
  const Value& whole = chain.traced(x);
  if (slice == nullptr || slice->value_of("self") != x || whole.shape.empty() ||
      !whole.shape.back().symbol.empty())
    return false;
  const auto length = static_cast<double>(whole.shape.back().least);
  const auto bound = [&](const char* name, double open) {
    const Argument* given = slice->find(name);
    const bool is_open = given == nullptr || (given->single().value == no_value && !number_in(*slice, name));
    return std::min(is_open ? open : number_in(*slice, name).value_or(-1), length);
  };
  return is_last_axis(number_in(*slice, "dim", 0), whole) && number_in(*slice, "step", 1) == 1 &&
         bound("start", 0) == (second ? length / 2 : 0) &&
         bound("end", length) == (second ? length : length / 2);
}

/// x · cos + [-(second half of x), first half] · sin
bool rotary(Chain& whole) {
  return whole.take_sum(whole.result(), [](Chain& outer, ValueId straight, ValueId turned) {
    return outer.take_product(straight, [turned](Chain& middle, ValueId x, ValueId cos) {
      return middle.take_product(turned, [x, cos](Chain& chain, ValueId swapped, ValueId sin) {
        const Node* cat = chain.take(swapped, {"aten::cat"});
        const Argument* parts = cat == nullptr ? nullptr : cat->find("tensors");
        if (parts == nullptr || parts->items.size() != 2 ||
            !is_last_axis(number_in(*cat, "dim", 0), chain.traced(x)))
          return false;
        const Node* negated = chain.take(parts->items[0].value, {"aten::neg"});
        return negated != nullptr && take_half(chain, negated->value_of("self"), x, true) &&
               take_half(chain, parts->items[1].value, x, false) &&
               chain.replace_by("graft::rotary",
                                {Argument::of_value("input", x), Argument::of_value("cos", cos),
                                 Argument::of_value("sin", sin)});
      });
    });
  });
}

bool pixel_mean(Chain& chain) {
  const Node* node = chain.take(chain.result(), {"aten::mean.dim", "aten::adaptive_avg_pool2d"});
  if (node == nullptr || chain.traced(node->value_of("self")).shape.size() != 4 ||
      node->find("dtype") != nullptr)
    return false;
  std::vector<int64_t> axes = integers_in(*node, "dim");
  for (int64_t& axis : axes) axis += axis < 0 ? 4 : 0;
  const bool averages =
      number_in(*node, "keepdim") == 1 && std::ranges::is_permutation(axes, std::array{2, 3});
  return (averages || integers_in(*node, "output_size") == std::vector<int64_t>{1, 1}) &&
         chain.replace_by("graft::pixel_mean", {Argument::of_value("input", node->value_of("self"))});
}

/// Whether the factors are [samples or 1, channels, 1, 1], for images.
bool scales_images(const Chain& chain, ValueId x, ValueId factors) {
  const std::vector<Extent>& images = chain.traced(x).shape;
  const std::span<const Extent> each = chain.traced(factors).shape;
  return images.size() == 4 && each.size() >= 3 && are_equal(each.last(3)[0], images[1]) &&
         each.last(2)[0].is(1) && each.back().is(1);
}

/// Whether they are the same for all tokens, and x comes from a linear layer. The gain of a norm is left to
/// that norm's pattern.
bool scales_tokens(Chain chain, ValueId x, ValueId factors) {
  const std::vector<Extent>& tokens = chain.traced(x).shape;
  const std::vector<Extent>& each = chain.traced(factors).shape;
  return tokens.size() >= 3 && !each.empty() && are_equal(each.back(), tokens.back()) &&
         (each.size() == 1 || each[each.size() - 2].is(1)) &&
         chain.take(x, {"aten::linear", "aten::dropout"}) != nullptr;
}

bool scale_channels(Chain& whole) {
  return with_residual(whole, whole.result(), [](Chain& outer, ValueId branch, const Argument& residual) {
    return outer.take_product(branch, [&](Chain& chain, ValueId x, ValueId factors) {
      return (scales_images(chain, x, factors) || scales_tokens(chain, x, factors)) &&
             chain.replace_by("graft::scale_channels", {Argument::of_value("input", x),
                                                        Argument::of_value("factors", factors), residual});
    });
  });
}

bool dropout(Chain& chain) {
  const Node* node = chain.take(chain.result(), {"aten::dropout"});
  return node != nullptr && number_in(*node, "train") == 1 && node->value_of("input") != no_value &&
         chain.replace_by("graft::dropout", some_of(*node, {"input", "p"}));
}

}  // namespace

std::vector<Fusion> all_fusions() {
  return {{"graft::_rotary_forward", rotary},
          {"graft::_batch_norm_forward", [](Chain& chain) { return norm(chain, "batch_norm"); }},
          {"graft::_group_norm_forward", [](Chain& chain) { return norm(chain, "group_norm"); }},
          {"graft::_mlp_forward", mlp},
          {"graft::_linear_forward", linear},
          {"graft::_convolution_forward", convolution},
          {"graft::_rms_norm_forward", plain_rms_norm},
          {"graft::_rms_norm_forward", written_out_rms_norm},
          {"graft::_attention_forward", attention},
          {"graft::_pixel_mean_forward", pixel_mean},
          {"graft::_scale_channels_forward", scale_channels},
          {"graft::_dropout_factors", dropout}};
}

}  // namespace exported
