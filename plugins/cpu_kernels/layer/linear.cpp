// graft::linear and graft::mlp. Biases, activations, gates and residual sums happen during the products. An
// MLP keeps only what its activation was given, and computes the rest again with the derivative.
#include "layer/linear.h"

#include "elements/activations.h"
#include "operators.h"

namespace cpu_kernels {
namespace {

/// The tensors of a layer, which may be absent.
struct LinearTensors {
  /// From the arguments at `first`.
  LinearTensors(Arguments args, size_t first, bool mixed)
      : weight(args[first]), bias(args[first + 1]), is_mixed(mixed) {}
  /// For the gradients of another. The bias's is a by-product of the weight's.
  LinearTensors(const LinearTensors& of, const Backward& back, size_t first)
      : weight(Operand::like(of.weight, back.wants(first) || back.wants(first + 1))),
        bias(Operand::like(of.bias, back.wants(first + 1))),
        is_mixed(of.is_mixed) {}

  bool takes(Index inputs) const {
    return weight.is_float32() && weight.rank() == 2 && weight.shape[1] == inputs && outputs() >= 4 &&
           bias.is_optional_vector(outputs());
  }
  Index outputs() const { return weight.shape[0]; }
  Linear layer() const {
    if (!weight.present()) return {};
    return {{weight.data, outputs(), weight.shape[1], weight.strides[0],
             weight.shape[1] == 1 ? 1 : weight.strides[1]},
            bias.data,
            is_mixed};
  }

  Operand weight;
  Operand bias;
  bool is_mixed;
};

Operand contiguous(const graft_value& argument) {
  return Operand(argument).in_format(graft::Format::contiguous);
}

/// A product with a few rows would spend its time on packing.
bool has_rows(const Operand& x, bool is_mixed) {
  return products_pay_for(x, is_mixed) && x.rank() >= 2 && x.count() >= 4 * x.shape.back();
}

Shape with_last(const Operand& x, Index length) {
  Shape shape(x.shape.begin(), x.shape.end());
  shape.back() = length;
  return shape;
}

/// layer(x) + residual
Tensor last_layer(const Linear& layer, const AnyMatrix& x, const Shape& shape, const Operand& residual) {
  const Operand y = Operand::make(shape, residual.promoted(product_type(layer.is_mixed)));
  Multiplication product = layer.forward(x, rows_of(y));
  if (residual.present() && layer.bias == nullptr && (layer.is_mixed || residual.is_float32())) {
    product.addend = panels_of(rows_of(residual));
  } else if (residual.present()) {
    product.extras.finish = for_rows_of(add_to, rows_of(y), rows_of(residual));
  }
  multiply_in_parallel({product});
  return y.tensor;
}

struct Mlp {
  Mlp(Arguments args, Activation its_activation)
      : first(args, 1, is_mixed(args)),
        up(args, 3, first.is_mixed),
        down(args, 5, first.is_mixed),
        activation(its_activation) {}

  bool is_gated() const { return up.weight.present(); }
  Index branches() const { return is_gated() ? 2 : 1; }
  /// New matrices with a row for each of x, and a column for each hidden unit.
  Operand make(Index count, const AnyMatrix& x) const {
    const Index stride = skewed(first.outputs(), product_bytes(first.is_mixed));
    return Operand::make({count, x.rows, stride}, product_type(first.is_mixed));
  }
  AnyMatrix in(const Operand& matrices, Index index) const {
    return {matrices.numbers + (index * matrices.strides[0]), matrices.shape[1], first.outputs(),
            matrices.shape[2]};
  }

  /// `kept` gets the results of the first layer, and of the one that the activation gates.
  void hidden_units(const AnyMatrix& x, const Operand& kept, const AnyMatrix& hidden) const {
    const auto apply = std::bind_front(&Activation::apply, activation);
    if (!is_gated()) {
      multiply_in_parallel({first.layer().forward(x, in(kept, 0), for_rows_of(apply, hidden, in(kept, 0)))});
      return;
    }
    const auto gate = [apply](Numbers y, Numbers opening, Numbers value, Index length) {
      apply(y, opening, length);
      multiply_by(y, value, length);
    };
    multiply_in_parallel({first.layer().forward(x, in(kept, 0))});
    multiply_in_parallel(
        {up.layer().forward(x, in(kept, 1), for_rows_of(gate, hidden, in(kept, 0), in(kept, 1)))});
  }

  /// `work` has the hidden units' gradient as its second matrix. It gets those units, and the gradients of
  /// what is kept.
  Finish through_activation(const Operand& kept, const Operand& work) const {
    const auto both = std::bind_front(&Activation::apply_and_differentiate, activation);
    if (!is_gated()) return for_rows_of(both, in(work, 0), in(work, 1), in(work, 1), in(kept, 0));
    const auto gate = [both](Numbers hidden, Numbers of_opening, Numbers of_value, Numbers opening,
                             Numbers value, Index length) {
      copy(of_value, of_opening, length);
      multiply_by(of_opening, value, length);
      both(hidden, of_opening, of_opening, opening, length);
      multiply_by(of_value, hidden, length);
      multiply_by(hidden, value, length);
    };
    return for_rows_of(gate, in(work, 0), in(work, 1), in(work, 2), in(kept, 0), in(kept, 1));
  }

  LinearTensors first;
  LinearTensors up;
  LinearTensors down;
  Activation activation;
};

}  // namespace

Results linear_forward(Arguments args) {
  const LinearTensors linear(args, 1, is_mixed(args));
  if (const Operand x(args[0]); !has_rows(x, linear.is_mixed) || !linear.takes(x.shape.back()) ||
                                !Operand(args[3]).is_optional(with_last(x, linear.outputs())))
    return {};
  const Operand x = contiguous(args[0]);
  return {last_layer(linear.layer(), rows_of(x), with_last(x, linear.outputs()), contiguous(args[3])),
          Tensor()};
}

Results linear_backward(Arguments args) {
  const Backward back(args);
  const LinearTensors linear(args, 1, is_mixed(args));
  const LinearTensors of(linear, back, 1);
  const Operand x = contiguous(args[0]);
  const Operand gradient = back.gradient.in_format(graft::Format::contiguous);
  const Operand of_x = back.wants(0) ? Operand::make(x.shape, x.dtype) : Operand();
  multiply_in_parallel({of.layer().from(rows_of(x), rows_of(gradient)),
                        linear.layer().to_input(rows_of(gradient), rows_of(of_x))});
  return {of_x.tensor, of.weight.tensor, of.bias.tensor, gradient.tensor};
}

Results mlp_forward(Arguments args) {
  const std::optional<Activation> activation = Activation::named(args[8].as.string);
  if (!activation) return {};
  const Mlp mlp(args, *activation);
  if (const Operand x(args[0]);
      !has_rows(x, mlp.first.is_mixed) || !mlp.first.takes(x.shape.back()) ||
      (mlp.is_gated() && (!mlp.up.takes(x.shape.back()) || mlp.up.outputs() != mlp.first.outputs())) ||
      !mlp.down.takes(mlp.first.outputs()) || !Operand(args[7]).is_optional(with_last(x, mlp.down.outputs())))
    return {};
  const Operand x = contiguous(args[0]);
  const Operand kept = mlp.make(mlp.branches(), rows_of(x));
  const Operand hidden = mlp.make(1, rows_of(x));
  mlp.hidden_units(rows_of(x), kept, mlp.in(hidden, 0));
  const Shape shape = with_last(x, mlp.down.outputs());
  if (!needs_y(args))
    return {Operand::make(shape, Operand(args[7]).promoted(kept.dtype)).tensor, kept.tensor};
  return {last_layer(mlp.down.layer(), mlp.in(hidden, 0), shape, contiguous(args[7])), kept.tensor};
}

Results mlp_backward(Arguments args) {
  const Backward back(args);
  const Mlp mlp(args, Activation::named(args[8].as.string).value_or(Activation()));
  const std::array of{LinearTensors(mlp.first, back, 1), LinearTensors(mlp.up, back, 3),
                      LinearTensors(mlp.down, back, 5)};
  const Operand input = contiguous(args[0]);
  const Operand gradient = back.gradient.in_format(graft::Format::contiguous);
  const Operand of_input = back.wants(0) ? Operand::make(input.shape, input.dtype) : Operand();
  const AnyMatrix x = rows_of(input);
  const AnyMatrix of_x = rows_of(of_input);
  const Operand work = mlp.make(1 + mlp.branches(), x);
  multiply_in_parallel({mlp.down.layer().to_input(rows_of(gradient), mlp.in(work, 1),
                                                  mlp.through_activation(back.kept, work))});
  multiply_in_parallel({of[2].layer().from(mlp.in(work, 0), rows_of(gradient)),
                        of[0].layer().from(x, mlp.in(work, 1)),
                        mlp.first.layer().to_input(mlp.in(work, 1), of_x)});
  if (mlp.is_gated()) {
    Multiplication second = mlp.up.layer().to_input(mlp.in(work, 2), of_x);
    second.addend = second.c;
    multiply_in_parallel({of[1].layer().from(x, mlp.in(work, 2)), second});
  }
  return {of_input.tensor,   of[0].weight.tensor, of[0].bias.tensor, of[1].weight.tensor,
          of[1].bias.tensor, of[2].weight.tensor, of[2].bias.tensor, gradient.tensor};
}

}  // namespace cpu_kernels
