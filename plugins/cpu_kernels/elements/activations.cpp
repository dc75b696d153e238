#include "elements/activations.h"

#include <charconv>

#include "operators.h"
#include "tasks.h"

namespace cpu_kernels {
namespace {

/// Whether it is contiguous but for gaps between the entries of its first axis, as a chunk is.
bool has_contiguous_entries(const Operand& x) {
  Index expected = 1;
  for (size_t axis = x.shape.size(); axis-- > 1; expected *= x.shape[axis]) {
    if (x.shape[axis] > 1 && x.strides[axis] != expected) return false;
  }
  return x.rank() > 0 && x.strides[0] >= expected;
}

/// Calls `function(y, x, rest..., length)` on stretches. All operands must have one shape and format.
template <class Function, class... Rest>
Results map_elements(const Function& function, const Operand& x, const Rest&... rest) {
  if (!x.usable() || !((rest.has_shape(x.shape) && rest.dtype == x.dtype) && ...)) return {};
  const bool contiguous = (x.is_contiguous() && ... && rest.is_contiguous());
  const bool channels_last = !contiguous && (x.is_channels_last() && ... && rest.is_channels_last());
  const Index rows = contiguous || channels_last || x.rank() == 0 ? 1 : x.shape[0];
  const Index length = x.count() / rows;
  if (!contiguous && !channels_last &&
      (length < 256 || !(has_contiguous_entries(x) && ... && has_contiguous_entries(rest))))
    return {};

  const Operand y = Operand::make(x.shape, x.dtype,
                                  channels_last ? graft::Format::channels_last : graft::Format::contiguous);
  run_ranges(x.count(), 16, [&](Range part) {
    for (Index row = part.begin / length; row * length < part.end; ++row) {
      const Index begin = std::max<Index>(part.begin - (row * length), 0);
      const auto start = [&](const Operand& operand) {
        return operand.numbers + (row == 0 ? 0 : row * operand.strides[0]) + begin;
      };
      function(start(y), start(x), start(rest)..., std::min(part.end - (row * length), length) - begin);
    }
  });
  return {y.tensor};
}

std::optional<Activation> gelu_of(const graft_value& approximate) {
  const std::string_view kind = approximate.as.string;
  if (kind != "none" && kind != "tanh") return {};
  return Activation{kind == "none" ? Activation::gelu : Activation::gelu_tanh};
}

Results activated(Activation activation, const graft_value& x) {
  return map_elements(std::bind_front(&Activation::apply, activation), Operand(x));
}

/// The arguments are the gradient and the input.
Results differentiated(Activation activation, Arguments args) {
  return map_elements(std::bind_front(&Activation::differentiate, activation), Operand(args[0]),
                      Operand(args[1]));
}

HWY_FLATTEN void apply_tanh(Numbers y, Numbers from, Index length) {
  for_vectors(length, [=](Index i, Index n) { store(y + i, tanh_of(load(from + i, n)), n); });
}

}  // namespace

std::optional<Activation> Activation::named(std::string_view name) {
  if (constexpr std::string_view leaky = "leaky_relu("; name.starts_with(leaky) && name.ends_with(')')) {
    Activation found{leaky_relu};
    const auto [end, error] = std::from_chars(&name[leaky.size()], &name.back(), found.slope);
    return error == std::errc() && end == &name.back() ? std::optional(found) : std::nullopt;
  }
  constexpr std::array<std::pair<std::string_view, Kind>, 7> plain{{{"identity", identity},
                                                                    {"relu", relu},
                                                                    {"relu6", relu6},
                                                                    {"hardswish", hardswish},
                                                                    {"silu", silu},
                                                                    {"gelu", gelu},
                                                                    {"gelu_tanh", gelu_tanh}}};
  for (const auto& [own, kind] : plain) {
    if (own == name) return Activation{kind};
  }
  return {};
}

HWY_FLATTEN void Activation::apply(Numbers y, Numbers x, Index length) const {
  visit([=](const auto at) {
    for_vectors(length, [=](Index i, Index n) { store(y + i, at(load(x + i, n), splat(0)).value, n); });
  });
}

HWY_FLATTEN void Activation::differentiate(Numbers of_x, Numbers gradient, Numbers x, Index length) const {
  visit([=](const auto at) {
    for_vectors(length, [=](Index i, Index n) {
      store(of_x + i, at(load(x + i, n), load(gradient + i, n)).of_x, n);
    });
  });
}

HWY_FLATTEN void Activation::apply_and_differentiate(Numbers y, Numbers of_x, Numbers gradient, Numbers x,
                                                     Index length) const {
  visit([=](const auto at) {
    for_vectors(length, [=](Index i, Index n) {
      const Through both = at(load(x + i, n), load(gradient + i, n));
      store(y + i, both.value, n);
      store(of_x + i, both.of_x, n);
    });
  });
}

Results tanh(Arguments args) { return map_elements(apply_tanh, Operand(args[0])); }

Results tanh_backward(Arguments args) {
  const auto through = [](Numbers of_x, Numbers gradient, Numbers y, Index length) HWY_FLATTEN {
    for_vectors(length, [=](Index i, Index n) {
      store(of_x + i, load(gradient + i, n) * hn::NegMulAdd(load(y + i, n), load(y + i, n), splat(1)), n);
    });
  };
  return map_elements(through, Operand(args[0]), Operand(args[1]));
}

Results silu(Arguments args) { return activated({Activation::silu}, args[0]); }

Results silu_backward(Arguments args) { return differentiated({Activation::silu}, args); }

Results gelu(Arguments args) {
  const std::optional<Activation> kind = gelu_of(args[1]);
  return kind ? activated(*kind, args[0]) : Results();
}

Results gelu_backward(Arguments args) {
  const std::optional<Activation> kind = gelu_of(args[2]);
  return kind ? differentiated(*kind, args) : Results();
}

}  // namespace cpu_kernels
